"""Errors, paths, retries and build information, which every layer uses."""
