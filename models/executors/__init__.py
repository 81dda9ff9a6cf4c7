"""Where a language model runs: tokens go in, and pooled hidden states or generated text come out."""
