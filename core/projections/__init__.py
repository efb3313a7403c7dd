"""The state as the rows of SQL tables."""
