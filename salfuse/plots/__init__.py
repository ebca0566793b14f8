"""Figures. Each `plot_*` function returns a matplotlib figure."""
