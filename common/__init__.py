"""What the services, the client and the lab all build on."""
