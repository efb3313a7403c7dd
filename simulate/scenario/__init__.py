"""Reads and checks a scenario's commands."""
