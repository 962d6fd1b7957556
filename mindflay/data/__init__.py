"""Epochs, channels, studies, selection, and the description of results."""
