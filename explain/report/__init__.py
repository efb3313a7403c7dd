"""Finds the incident without being given an id."""
