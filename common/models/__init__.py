"""The neural networks, their shipped weights and the choice of device."""
