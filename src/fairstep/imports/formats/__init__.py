"""Each module has a `NAME`, and a `read(log)` that returns None for a file of another format.

They are found by themselves, and tried in the order of their file names. One that must come earlier or later than the
rest has an `ORDER` below or above 0.
"""
