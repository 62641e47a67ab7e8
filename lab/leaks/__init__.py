"""What the leak checks share. docs/leaks.md describes them."""
