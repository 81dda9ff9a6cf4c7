"""Text in, probability out. Internal: the public names are those that `pinose` exports."""
