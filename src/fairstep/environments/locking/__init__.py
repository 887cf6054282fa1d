"""From an environment.yaml to a lock, which pins every package."""
