"""Times to a target."""
