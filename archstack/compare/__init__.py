"""Do two runs agree numerically? Builds run this package too, so it needs only the standard library."""
