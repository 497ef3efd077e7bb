"""Building for a final prefix, packing, and publishing to a directory or to CernVM-FS."""

DEFAULT_MAX_GIB = 64.0
