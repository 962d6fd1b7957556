"""`simulate`."""
