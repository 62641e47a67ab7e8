"""Setting a cluster up: its CA, its members' folders, and running it on one machine."""
