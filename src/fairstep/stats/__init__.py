"""Estimates and warm-up detection, shared by measuring and analysis."""
