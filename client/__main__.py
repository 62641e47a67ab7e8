"""`python -m kofn` is the `kofn` command."""

from kofn.cli.main import main

main()
