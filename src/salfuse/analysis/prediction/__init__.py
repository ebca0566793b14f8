"""`predict`: learned weights, applied to videos that nobody has watched."""
