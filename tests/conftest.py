import signal

# A shell's background job inherits an ignored SIGINT, and would pass it on to every command that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)
