"""The guardrail: a chat's answer is scored as it arrives, and then reported, annotated or blocked."""
