"""The built-in ResourceManager: turns commands into facts."""
