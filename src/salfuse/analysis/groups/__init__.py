"""`compare` and `power`: from a formula to its tests."""
