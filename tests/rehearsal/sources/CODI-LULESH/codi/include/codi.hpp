// Found only through the Makefile's own CXXFLAGS.
