"""Permutation statistics."""
