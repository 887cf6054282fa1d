"""Estimates and warm-up detection, shared by measuring and analysis.

These modules import `scipy` alone, which loads each of its parts at first use. Most jobs use none of them.
"""
