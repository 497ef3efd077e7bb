# Stands in for camp.
