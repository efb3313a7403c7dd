"""The built-in ResourceManager: turns commands into facts.

Its state changes only when a fact is applied. That includes what Hadoop keeps to itself, such as missed offers and
undelivered replies, so replay needs no deciding and a run can stop at any line. It keeps Hadoop's stale caches, 32-bit
rounding and hash order where they change a decision.

A refused command changes no table, but what happens outside the RM stays: a refused submission uses up an id. A timer
fires every third of its expiry time, and is an event only if it watches something, so a scenario can wait for a year.

Start at `resource_manager` for what each command does, and at `core.state.invariants` for what must hold between two.
To add a scheduler, follow `core.scheduler.capacity.scheduler` and name it in `core.scheduler.registry`.
"""
