"""Fitting a probe to a user's labelled answers, starting from the probe that they have."""
