"""How many real faults the audit names, and how often it complains of an honest comparison."""
