"""Runs a user's training script as it is. The worker conducts it from outside, and `inside/` runs in its processes."""
