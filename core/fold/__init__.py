"""What each fact does to the state, whichever source it came from."""
