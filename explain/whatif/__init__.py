"""The same workload under other settings."""
