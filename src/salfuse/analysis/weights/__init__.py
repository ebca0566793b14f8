"""`run`: the weights of the maps over time, and how well they predict."""
