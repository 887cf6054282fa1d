"""The parts of a search for an arm's fastest settings. `designs/search.py` puts them together."""
