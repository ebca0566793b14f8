"""The error for files that cannot be used."""


class MediaError(ValueError):
    """A video, model or map file is unusable; the message names it and the remedy."""
