"""The plan: flooring, folds, averages, drift, identity and permutations."""
