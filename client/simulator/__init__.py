"""The real services under scripted faults, with every answer checked against a model."""
