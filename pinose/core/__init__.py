"""Errors, requests and results, shared by every other part. Internal, and free of torch."""
