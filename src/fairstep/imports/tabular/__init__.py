"""Finds a table in a file, and the step times in that table."""
