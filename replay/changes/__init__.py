"""What events change: which entities, and so which rows."""
