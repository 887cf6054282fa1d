"""From trainings to the steps that a target takes, and from those to intervals."""
