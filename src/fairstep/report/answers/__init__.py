"""The answer, as the first page, summary.md and the terminal give it."""
