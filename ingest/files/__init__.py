"""Finds the text in files, folders and archives."""
