"""File formats: tables, trackers' exports, areas, annotations, public sets and saved results."""
