"""Private. From the paths that a user gives to clean text, cut into chunks of whole records."""
