"""Questions in, probe out. Internal: use it through the `pinose` command."""
