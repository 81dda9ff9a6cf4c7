"""The methods that a probe is compared with."""
