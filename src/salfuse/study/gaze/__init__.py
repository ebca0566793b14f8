"""From recorded trials to gaze on each clip's own pixels and frames."""
