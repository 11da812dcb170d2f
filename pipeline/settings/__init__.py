"""The settings: their schema, how they are read, and what makes them impossible."""
