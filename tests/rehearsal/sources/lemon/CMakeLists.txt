# Stands in for lemon, which installs its programs as plain files.
cmake_minimum_required(VERSION 3.24)
project(lemon C)
find_package(MPI REQUIRED)
add_library(lemon lemon.c)
target_link_libraries(lemon MPI::MPI_C)

file(WRITE ${CMAKE_BINARY_DIR}/lemon_contents "#!/bin/sh\ncat \"$1\" | tr -d '\\0'\n")
file(WRITE ${CMAKE_BINARY_DIR}/lemonConfig.cmake "set(lemon_LIBRARIES ${CMAKE_INSTALL_PREFIX}/lib/liblemon.a)\n")
install(TARGETS lemon)
install(FILES ${CMAKE_BINARY_DIR}/lemon_contents DESTINATION bin)
install(FILES ${CMAKE_BINARY_DIR}/lemonConfig.cmake DESTINATION lib/cmake/lemon)
install(FILES lemon.h DESTINATION include/lemon)
