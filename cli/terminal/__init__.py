"""How commands print tables and prose."""
