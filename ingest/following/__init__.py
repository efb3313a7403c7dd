"""Keeps a store level with logs that grow and rotate."""
