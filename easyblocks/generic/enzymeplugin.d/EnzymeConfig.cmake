# Enzyme's CMake package, with the two targets that Enzyme's own has.
#   ClangEnzymeFlags  differentiates each source file by itself, while compiling it
#   LLDEnzymeFlags    differentiates while linking, across the source files and static libraries that have it
set(Enzyme_LLVM_BINARY_DIR "@LLVM@")
set(Enzyme_LLVM_VERSION_MAJOR "@MAJOR@")
set(Enzyme_INCLUDE_DIRS "@PREFIX@/include")

# Only the Clang that the plugin was built for can load it. Fortran and other languages are left alone.
foreach(_enzyme_language C CXX)
  set(_enzyme_compiler CMAKE_${_enzyme_language}_COMPILER)
  if(${_enzyme_compiler}_LOADED AND NOT "${${_enzyme_compiler}_ID} ${${_enzyme_compiler}_VERSION}" MATCHES "^Clang @CLANG@\\.")
    set(Enzyme_FOUND FALSE)
    set(Enzyme_NOT_FOUND_MESSAGE "This Enzyme needs Clang @CLANG@, and the ${_enzyme_language} compiler is \
${${_enzyme_compiler}}. Delete the build folder, and run cmake again with CC=clang CXX=clang++ in front of it.")
    return()
  endif()
endforeach()

if(NOT TARGET ClangEnzymeFlags)
  add_library(ClangEnzymeFlags INTERFACE IMPORTED)
  set_target_properties(ClangEnzymeFlags PROPERTIES
    INTERFACE_COMPILE_OPTIONS "$<$<COMPILE_LANG_AND_ID:C,Clang>:SHELL:@CLANG_COMPILING@>;$<$<COMPILE_LANG_AND_ID:CXX,Clang>:SHELL:@CLANG_COMPILING@>;$<$<COMPILE_LANG_AND_ID:CUDA,Clang>:SHELL:@CLANG_COMPILING@>"
    INTERFACE_LINK_OPTIONS "SHELL:@CLANG_LINKING@")
  add_library(LLDEnzymeFlags INTERFACE IMPORTED)
  set_target_properties(LLDEnzymeFlags PROPERTIES
    INTERFACE_COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:C,CXX>:SHELL:@LLD_COMPILING@>"
    INTERFACE_LINK_OPTIONS "SHELL:@LLD_LINKING@")
endif()
