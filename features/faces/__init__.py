"""Finding faces, following them, and their map."""
