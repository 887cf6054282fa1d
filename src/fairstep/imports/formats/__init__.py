"""Each module has a `NAME`, and a `read(text, name, unit)` that returns None for a file of another format."""
