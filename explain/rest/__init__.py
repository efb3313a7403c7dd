"""The RM's REST replies for any moment."""
