"""What the analyses share: running subjects, the cache, and finding backends."""
