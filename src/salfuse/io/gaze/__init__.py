"""Trackers' exports, each read into `Trial`s on the tracker's own clock and screen."""
