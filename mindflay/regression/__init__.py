"""Stimulus–response models."""
