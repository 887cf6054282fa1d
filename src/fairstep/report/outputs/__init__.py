"""Each file that a report consists of, and the terminal."""
