"""Running the model in this process."""
