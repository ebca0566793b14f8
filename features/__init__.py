"""Video in, maps out."""
