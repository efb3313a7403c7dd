"""Stretches of time: the stages of applications, and what held each back while it waited."""
