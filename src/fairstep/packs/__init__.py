"""`fairstep pack`: a folder that measures a suite on a host with no network, in that host's own Python."""
