"""What a trial can run. Each file is one kind of program, and is found by being here."""
