"""How well gaze was tracked: its offset, scatter and lag, and making them equal."""
