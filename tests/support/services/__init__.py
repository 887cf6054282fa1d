"""Real servers for the tests, each on loopback or a socket of its own, and a stand-in for gcloud."""
