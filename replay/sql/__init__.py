"""Other people's SQL, at one moment or at every moment."""
