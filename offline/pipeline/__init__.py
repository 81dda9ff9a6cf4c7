"""`pinose build`: runs the stages, and keeps their files so that it can resume."""
