"""Private. The SQLite file: the log, its texts, snapshots and projections."""
