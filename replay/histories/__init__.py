"""One thing's events, in sentences."""
