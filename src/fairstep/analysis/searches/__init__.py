"""What follows from a suite's targets and grids."""
