"""The services that host pull requests: one interface, and an implementation for each service."""
