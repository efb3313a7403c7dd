"""Hadoop's properties as immutable settings: the RM's own, and each scheduler's in a folder."""
