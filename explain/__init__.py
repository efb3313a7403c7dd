"""Private. Causes, reports, audits and what-if runs."""
