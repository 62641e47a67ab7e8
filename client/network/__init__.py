"""The user's side of the network. `Client` is the public face of these modules."""
