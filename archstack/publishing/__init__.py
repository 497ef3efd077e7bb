"""Building for a final prefix, packing, and publishing to a directory or to CernVM-FS."""
