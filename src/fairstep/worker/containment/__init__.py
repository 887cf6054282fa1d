"""Keeps what a user's script writes out of the user's files."""
