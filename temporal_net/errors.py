"""The error for input that TempSAL cannot use."""


class TempSalError(ValueError):
    """An image, checkpoint or setting is unusable; the message names it and the remedy."""
