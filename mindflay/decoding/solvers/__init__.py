"""Linear solvers, batched over time points and folds, on any array backend."""
