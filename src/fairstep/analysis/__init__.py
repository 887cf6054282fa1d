"""Measurements, comparisons and projections, as pure functions of runs."""
