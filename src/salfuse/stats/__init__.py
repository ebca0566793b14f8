"""Linear models, permutations, clusters and intervals. Nothing here knows of gaze."""
