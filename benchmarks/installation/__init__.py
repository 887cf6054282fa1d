"""The way to a first report from a clone, a wheel and a pack."""
