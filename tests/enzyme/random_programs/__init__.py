"""Random numerical programs, whose derivatives by Enzyme are judged against differences."""
