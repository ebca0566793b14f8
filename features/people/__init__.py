"""Faces, their tracks and their parts."""
