"""The FairScheduler."""
