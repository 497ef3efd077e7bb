message(FATAL_ERROR "the tests are of no use to an installation")
