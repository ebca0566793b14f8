"""`salfuse check`: how good the gaze is, and whether it lines up with the videos."""
