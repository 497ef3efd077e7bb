# Stands in for the project lld.
