"""Private. State at a moment, and everything else that is derived by replaying the log."""
