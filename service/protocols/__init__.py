"""Wire formats, each turned into answer events and back."""
