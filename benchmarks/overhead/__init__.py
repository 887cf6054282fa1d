"""What Fairstep's loop, its turns and its containers do to the time of a step."""
