"""Probes: what their heads read, their weights, and their file."""
