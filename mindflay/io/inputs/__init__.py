"""Find, open and complete whatever a user gives as input."""
