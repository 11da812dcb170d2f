"""Our speed beside that of peers. docs/performance.md gives the method and the results."""
