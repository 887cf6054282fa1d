"""What the audited comparisons come to: who leads, where in a sweep, why, and at what quality."""
