"""Rules for text that every layer shares: times, durations, credentials, and what is safe to print."""
