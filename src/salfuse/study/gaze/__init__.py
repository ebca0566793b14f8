"""From trials to one point for each viewing and frame.

`playback` finds which clip played when, `screen` brings positions into the video's pixels, and
`viewings` puts the gaze on frames and joins the viewings of a study.
"""
