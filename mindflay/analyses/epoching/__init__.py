"""`epoch`."""
