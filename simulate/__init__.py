"""Private. Scenarios and what-if runs on the built-in ResourceManager."""
