"""Time-resolved decoding: trial plans, solvers and metrics."""
