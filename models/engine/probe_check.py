"""Checks a probe's file before any model is loaded."""

from pinose.models.probe.file import load_probe


def check_probe_file(name_or_file: str) -> None:
    """Raises `ProbeError` if it is missing or corrupt."""
    load_probe(name_or_file)
