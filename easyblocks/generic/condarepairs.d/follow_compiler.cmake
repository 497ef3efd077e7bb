
# Added by archstack. A compiler of the stack has a system root, with a file that tells CMake what that compiler sees.
if(NOT CMAKE_IN_TRY_COMPILE)
  foreach(_archstack_language C CXX Fortran)
    if(CMAKE_${_archstack_language}_COMPILER_ID MATCHES "GNU|Clang")
      execute_process(
        COMMAND ${CMAKE_${_archstack_language}_COMPILER} -print-file-name=libc.so
        OUTPUT_VARIABLE _archstack_libc ERROR_QUIET)
      if(_archstack_libc MATCHES "^(.*/sysroot)/")
        include("${CMAKE_MATCH_1}/hide_host.cmake" OPTIONAL)
      endif()
      break()
    endif()
  endforeach()
endif()
