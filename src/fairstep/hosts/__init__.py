"""What the present machine is, and what it is doing."""
