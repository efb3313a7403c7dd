"""Private. The way in: logs, settings and scenarios."""
