"""Runs `core.inference.hindsight` over a store: it finds the gaps, and what the cluster held after each."""
