"""A stage, its identity and its result."""
