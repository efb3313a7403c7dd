"""What the applications in a store asked for and did, as plans that can be run again."""
