"""Batched linear models, written once against the array API."""
