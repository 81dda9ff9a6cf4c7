"""HTTP in, JSON out. Internal: use it through `pinose serve` and its routes."""
