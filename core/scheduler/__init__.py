"""What the schedulers share, and each scheduler in a folder of its own."""
