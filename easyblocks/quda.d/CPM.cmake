# Takes the place of QUDA's file of this name, which downloads a package manager, which downloads packages.
function(CPMAddPackage)
  cmake_parse_arguments(wanted "" NAME "" ${ARGN})
  if(NOT wanted_NAME STREQUAL "CCCL")
    message(FATAL_ERROR "QUDA would download ${ARGN}. Add it to the recipe's dependencies, and switch that off.")
  endif()
  # The toolkit's own CUB and Thrust are on nvcc's include path.
  if(NOT TARGET CCCL::CCCL)
    add_library(CCCL::CCCL INTERFACE IMPORTED GLOBAL)
  endif()
endfunction()

function(CPMFindPackage)
  CPMAddPackage(${ARGN})
endfunction()
