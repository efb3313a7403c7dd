"""Private. The clew command."""
