"""The report and the summary, in every format."""
