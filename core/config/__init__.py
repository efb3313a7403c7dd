"""Hadoop's properties, read as queues, shares and placement rules."""
