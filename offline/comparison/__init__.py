"""`pinose compare`: what changed between two files of answers."""
