"""Writes a store: appends events, keeps what is derived up to date, and cuts or prunes history."""
