# Stands in for BLT.
