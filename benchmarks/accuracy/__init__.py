"""How close Fairstep's ratios, intervals and projections come to a truth that is known."""
