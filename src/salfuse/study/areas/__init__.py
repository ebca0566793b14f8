"""From rows of areas to shapes on each clip's own pixels and frames."""
