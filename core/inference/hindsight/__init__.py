"""Hindsight. A first fold takes notes (`sightings`, `proofs`), `openings` draws conclusions, and `marks` tells them to
a second fold, whose states are the ones that readers get."""
