"""Turns one log record into events, with no state."""
