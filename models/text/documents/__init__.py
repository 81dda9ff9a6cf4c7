"""A request's documents, and the passages that bear on a claim."""
