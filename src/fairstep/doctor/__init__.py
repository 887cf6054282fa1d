"""Is this host fit to measure on?"""
