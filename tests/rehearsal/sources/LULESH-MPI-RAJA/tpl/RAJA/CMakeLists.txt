add_library(RAJA INTERFACE)
