"""Each module has a `NAME`, and a `read(log)` that returns None for a file of another format."""
