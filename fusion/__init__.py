"""Arrays in, numbers out: densities, weights, scores and statistics."""
