"""The language models that the offline stages ask, in this process or on a server."""
