"""The prompt behind `clew debug`."""
