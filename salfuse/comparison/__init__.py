"""Comparing the weights of groups of observers, of conditions, or of categories of clips."""
