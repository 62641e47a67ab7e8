"""QR symbols: finding them in pictures, restoring their modules, and factorising them."""
