"""Other tools' results, as a run. Each format is one file in formats/."""
