"""Joins new records to those that the store has for the same time."""
