"""The cluster at one position in the log: its entities, its books, and what is known of them."""
