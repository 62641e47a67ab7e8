"""The participant: keeps one share of each secret, and decides by itself who gets it."""
