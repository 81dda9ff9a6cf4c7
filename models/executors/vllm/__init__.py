"""The model in a vLLM server. `plugin/` is the part that runs there."""
