"""What code can check exactly: figures, dates, links and citations. See docs/figures.md."""

from pinose.models.text.exact.facts import Facts
from pinose.models.text.exact.figure import Finding
from pinose.models.text.exact.references import check_references

__all__ = ["Facts", "Finding", "check_references"]
