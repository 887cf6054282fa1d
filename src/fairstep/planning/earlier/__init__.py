"""What earlier invocations have left in a run, and what the plan makes of it."""
