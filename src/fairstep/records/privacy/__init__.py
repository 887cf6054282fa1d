"""Keeps credentials and private paths out of a run."""
