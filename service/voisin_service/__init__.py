"""The Voisin service: stored datasets and models behind a REST interface."""
