"""Where answers come from: the upstream, or the local model."""
