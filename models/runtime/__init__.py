"""Running a language model: tokens in, hidden states or logits out."""
