"""`cluster-test`: permutation tests across subjects."""
