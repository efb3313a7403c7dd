"""What each fact does to the state, whoever wrote it."""
