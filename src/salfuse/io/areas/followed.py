"""The two columns that `salfuse follow` adds to a table of areas."""

FOLLOWED_WITH, UNSURE = "followed_with", "unsure"
FOLLOWED_COLUMNS = [FOLLOWED_WITH, UNSURE]
"""The network that made a row, and `yes` where it may be wrong. Neither changes an area."""
