"""How Fairstep bears kills, spoilt input and very large runs."""
