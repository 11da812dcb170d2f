"""The paper's experiments: what each one trains and evaluates, and what it found."""
