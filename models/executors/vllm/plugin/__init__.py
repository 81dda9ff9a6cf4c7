"""The folder to put on vLLM's PYTHONPATH."""
