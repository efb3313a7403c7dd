"""The CapacityScheduler's settings, and what follows from them: shares, placement and refusals."""
