"""The run format: what is stored, and how it is written and read."""
