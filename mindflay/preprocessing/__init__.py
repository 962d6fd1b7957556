"""Events, filters and the cutting of epochs."""
