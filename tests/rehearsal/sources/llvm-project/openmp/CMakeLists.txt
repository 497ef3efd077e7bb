# Stands in for the project openmp.
