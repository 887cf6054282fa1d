"""Where the audit's evidence comes from. None of it runs inside a timed step."""
