"""The parts of reading a run that `records.reading` puts together."""
