"""The CapacityScheduler's decisions and limits."""
