"""The Python API: each function reads its inputs, runs one analysis and records how."""
