"""The command line. Each module defines one group of commands, and is imported only to run them."""
