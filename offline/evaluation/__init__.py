"""Quality on labelled data. Internal: use it through `pinose eval`."""
