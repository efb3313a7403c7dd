"""Private. Ids, and every command and fact as a frozen model."""
