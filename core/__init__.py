"""Private. Lifecycles, state, the fold and the built-in RM. No I/O, clock or randomness."""
