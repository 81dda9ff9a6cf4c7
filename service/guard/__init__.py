"""The one decision to pass, annotate or withhold an answer, and its record."""
