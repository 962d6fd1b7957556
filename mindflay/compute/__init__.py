"""Array backends, parallel work, limits, networks and the solvers."""
