"""File adapters and the pipe stream."""
