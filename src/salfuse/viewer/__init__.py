"""The viewer: a study replayed in a browser, or as movies, beside its saved results."""
