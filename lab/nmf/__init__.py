"""The NMF and SRCNN paper: its published form, its experiments, and training the network."""
