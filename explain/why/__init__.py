"""Why something waits, or why it ended."""
