"""`floor`, `decode`, `generalize` and `patterns`."""
