"""The shamir scheme in the lab. It follows no paper, so it has only a leak check."""
