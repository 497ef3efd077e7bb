"""A stack on disk: its layout, records, transactions, Lmod's caches, init files and selection."""
