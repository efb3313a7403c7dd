"""A flight recorder and time-travel debugger for the YARN ResourceManager."""
