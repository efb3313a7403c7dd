"""Private. Puts the records of RM logs into a store, in order and each once."""
