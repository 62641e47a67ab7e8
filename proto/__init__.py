"""The wire and storage formats, and the code generated from them by `make proto`."""
