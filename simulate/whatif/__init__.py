"""The same workload under other settings: what happened becomes a plan, which reacts to the built-in RM."""
