"""Training scripts that know nothing of Fairstep, and how well it measures them."""
