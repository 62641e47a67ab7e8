"""The web console: a local page that acts as one user, through the Python API."""
