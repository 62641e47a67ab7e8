"""Identities, signed statements, policy and mutually authenticated channels."""
