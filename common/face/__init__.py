"""The face gate: finding a face, and matching it against one user's template."""
