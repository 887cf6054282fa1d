"""What comes before a case is measured."""
