"""A study: its file, clips, gaze, areas, events and clock, read into a `Dataset`."""
