# Stands in for MPIwrapper, with the few functions that the checks and the port call.
cmake_minimum_required(VERSION 3.12...3.20)
project(MPIwrapper LANGUAGES C CXX Fortran)
include(GNUInstallDirs)

find_package(MPI REQUIRED)
if(NOT MPIEXEC_EXECUTABLE)
  message(FATAL_ERROR "MPIEXEC_EXECUTABLE is not set")
endif()
add_library(mpiwrapper MODULE wrapper.cpp)
target_link_libraries(mpiwrapper PRIVATE MPI::MPI_CXX MPI::MPI_Fortran)
install(TARGETS mpiwrapper LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})

file(WRITE ${CMAKE_BINARY_DIR}/mpiwrapperexec "#!/bin/sh\nexec '${MPIEXEC_EXECUTABLE}' \"$@\"\n")
install(PROGRAMS ${CMAKE_BINARY_DIR}/mpiwrapperexec DESTINATION bin)
