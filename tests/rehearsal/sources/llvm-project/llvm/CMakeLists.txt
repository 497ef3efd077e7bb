# Stands in for the LLVM fork. Its Clang is a copy of the quick toolchain's driver, which finds nothing of that
# toolchain from here, behind a script that knows the legacy pass manager.
cmake_minimum_required(VERSION 3.19)
project(LLVM C CXX)

set(STAND_IN_VERSION 15 CACHE STRING "It stands in for EasyBuild's Clang 16 too")
set(LLVM_TARGETS_TO_BUILD all CACHE STRING "")
foreach(name LLVM_APPEND_VC_REV LLVM_BUILD_LLVM_DYLIB LLVM_LINK_LLVM_DYLIB LLVM_INSTALL_UTILS LLVM_ENABLE_ASSERTIONS
    LLVM_ENABLE_BINDINGS LLVM_ENABLE_LIBEDIT LLVM_ENABLE_LIBPFM LLVM_ENABLE_LIBXML2 LLVM_ENABLE_TERMINFO
    LLVM_ENABLE_Z3_SOLVER LLVM_ENABLE_ZLIB LLVM_INCLUDE_BENCHMARKS LLVM_INCLUDE_DOCS LLVM_INCLUDE_EXAMPLES
    LLVM_INCLUDE_TESTS CLANG_ENABLE_ARCMT CLANG_ENABLE_STATIC_ANALYZER OPENMP_ENABLE_LIBOMPTARGET
    LIBOMP_OMPD_SUPPORT LIBOMP_INSTALL_ALIASES)
  option(${name} "" ON)
endforeach()

set(real $ENV{REHEARSAL_LLVM})
if(NOT "clang" IN_LIST LLVM_ENABLE_PROJECTS OR NOT EXISTS ${GCC_INSTALL_PREFIX}/lib/gcc)
  message(FATAL_ERROR "no Clang, or no GCC for it to use")
endif()
add_library(clangBasic STATIC basic.cpp)
install(TARGETS clangBasic)

install(PROGRAMS ${real}/bin/clang-15 DESTINATION bin RENAME driver)
install(CODE "execute_process(COMMAND $ENV{REHEARSAL_PATCHELF} --force-rpath --set-rpath ${real}/lib
  ${CMAKE_INSTALL_PREFIX}/bin/driver COMMAND_ERROR_IS_FATAL ANY)")
install(DIRECTORY ${real}/lib/clang/15.0.7/include DESTINATION lib/clang/15.0.7 PATTERN omp.h EXCLUDE)
set(names clang clang++)
set(modes gcc g++)
foreach(name mode IN ZIP_LISTS names modes)
  configure_file(clang.in ${name} @ONLY)
  install(PROGRAMS ${CMAKE_BINARY_DIR}/${name} DESTINATION bin)
endforeach()
if("lld" IN_LIST LLVM_ENABLE_PROJECTS)
  configure_file(ld.lld.in ld.lld @ONLY)
  install(PROGRAMS ${CMAKE_BINARY_DIR}/ld.lld DESTINATION bin)
endif()
file(WRITE ${CMAKE_BINARY_DIR}/opt "#!/bin/sh\nexec ${real}/bin/opt \"$@\"\n")
install(PROGRAMS ${CMAKE_BINARY_DIR}/opt DESTINATION bin)
file(WRITE ${CMAKE_BINARY_DIR}/LLVMConfig.cmake "set(LLVM_VERSION_MAJOR ${STAND_IN_VERSION})\n")
file(WRITE ${CMAKE_BINARY_DIR}/ClangConfig.cmake "")
install(FILES ${CMAKE_BINARY_DIR}/LLVMConfig.cmake DESTINATION lib/cmake/llvm)
install(FILES ${CMAKE_BINARY_DIR}/ClangConfig.cmake DESTINATION lib/cmake/clang)

# An installed LLVM has no projects/openmp/runtime/src, where the benchmarks look for omp.h.
if("openmp" IN_LIST LLVM_ENABLE_PROJECTS)
  file(GLOB header ${real}/include/omp.h ${real}/lib/clang/*/include/omp.h)
  install(FILES ${header} DESTINATION lib/clang/15.0.7/include)
  install(FILES ${real}/lib/libomp.so DESTINATION lib)
endif()
