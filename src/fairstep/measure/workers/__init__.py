"""Starts and stops worker processes, and talks to them."""
