"""Which trials a case runs, and in what order. Each file is one design, and is found by being here."""
