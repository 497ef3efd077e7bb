# CMake reads this in every build on the prebuilt base, whoever built that CMake.
include("$ENV{ARCHSTACK_SYSROOT}/hide_host.cmake" OPTIONAL)

# These are looked for in fixed places of the host. A recipe that wants one has a module for it.
if(NOT DEFINED ENV{EBROOTCUDA} AND NOT DEFINED ENV{CUDA_HOME} AND NOT DEFINED ENV{EBROOTNVHPC})
  set(CMAKE_DISABLE_FIND_PACKAGE_CUDA ON)
  set(CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit ON)
  file(GLOB _archstack_toolkits /usr/local/cuda* /usr/local/cuda*/bin /opt/cuda /opt/cuda/bin)
  list(APPEND CMAKE_SYSTEM_IGNORE_PATH ${_archstack_toolkits})
endif()
# FindMPI asks the first mpicc on PATH for its folders. For a recipe that has no MPI, that is the host's.
find_program(_archstack_mpicc mpicc PATHS ENV PATH NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
if(_archstack_mpicc MATCHES "^(/usr|/usr/local)?/bin/mpicc$"
   AND NOT (MPI_HOME OR DEFINED ENV{MPI_HOME} OR MPI_C_COMPILER OR MPI_CXX_COMPILER OR MPI_Fortran_COMPILER))
  set(CMAKE_DISABLE_FIND_PACKAGE_MPI ON)
endif()
unset(_archstack_mpicc CACHE)
# CMake prefers the name gmake, which only the host has.
if(CMAKE_GENERATOR STREQUAL "Unix Makefiles")
  find_program(CMAKE_MAKE_PROGRAM make)
endif()
