"""Measuring on another machine: over SSH, or on one that is rented for the purpose."""
