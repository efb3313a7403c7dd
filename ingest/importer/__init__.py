"""Orders parsed records, matches them with what is stored, and appends the rest."""
