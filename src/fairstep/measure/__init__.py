"""A case in, raw logs out."""
