"""The statistics of a search for the fastest settings. They choose, and no claim rests on them."""
