"""`import --from --to`. The window and its surroundings go into a scratch store, from which it is then cut."""
