# Stands in for the project clang.
