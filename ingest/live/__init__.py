"""Observations of a running RM: its replies, fetched or saved, and their way into a store."""
