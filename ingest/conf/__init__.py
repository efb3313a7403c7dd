"""Hadoop's settings, from the files that people have."""
