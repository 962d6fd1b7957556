"""Coupled generator decomposition."""
