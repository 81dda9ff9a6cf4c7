"""Has vLLM answer a completion with the hidden states of its prompt's last tokens.

This package runs in vLLM's environment, under its own name. It imports nothing of PiNose, and nothing that vLLM lacks.
"""
