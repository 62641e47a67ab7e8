"""The combiner: gathers shares, checks them and reconstructs."""
