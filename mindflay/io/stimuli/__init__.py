"""Readers of what a subject heard: sounds, and the onsets of words."""
