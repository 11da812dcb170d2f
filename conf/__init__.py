"""YAML settings: the defaults and the profiles."""
