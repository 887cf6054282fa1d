"""One rule per file. A file here is found and applied without being listed anywhere."""
