"""Steps, breakpoints and watches."""
