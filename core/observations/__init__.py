"""What a poll does to the state. An observation is checked against the log, and then adopted."""
