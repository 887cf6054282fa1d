"""What runs within a script's own processes. Those may have Python 3.10, and no package but torch."""
