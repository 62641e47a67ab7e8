"""The face paper in the lab: training its five networks, and its tables."""
