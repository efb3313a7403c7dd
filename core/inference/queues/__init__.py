"""Queues, as far as their lines need context: their names, their settings and their counts of applications."""
