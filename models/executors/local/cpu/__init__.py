"""The int8 fast path for CPUs."""
