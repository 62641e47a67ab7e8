"""The field, Shamir sharing, sealing and the share format that every scheme stands on."""
