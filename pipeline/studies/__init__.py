"""The paper's experiments: what each one trains and tests, and what it found."""
