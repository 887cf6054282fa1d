"""Rules that judge whether runs support their numbers."""
