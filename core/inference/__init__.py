"""What the fold works out from context when the facts come from an INFO log."""
