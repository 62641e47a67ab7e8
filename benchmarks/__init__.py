"""Benchmarks. Each suite is a module with `run(quick: bool)`, which returns what `kofn.lab.tables` prints."""
