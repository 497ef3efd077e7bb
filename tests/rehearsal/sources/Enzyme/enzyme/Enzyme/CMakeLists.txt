# Like enzyme-tblgen, it is linked against LLVM and run during the build, where LLVM is a real one.
add_executable(generator generator.cpp)
if(TARGET LLVMTableGen)
  target_include_directories(generator PRIVATE ${LLVM_INCLUDE_DIRS})
  target_compile_definitions(generator PRIVATE REAL_LLVM)
  target_link_libraries(generator LLVMTableGen LLVMSupport)
endif()

function(add_plugin name)
  string(REGEX REPLACE "[0-9]+$" 15 prebuilt ${name})
  string(REPLACE LLD Clang prebuilt ${prebuilt})
  add_custom_target(${name} ALL
    COMMAND generator
    COMMAND ${CMAKE_COMMAND} -E copy $ENV{REHEARSAL_ENZYME}/lib/${prebuilt}.so ${CMAKE_CURRENT_BINARY_DIR}/${name}.so
    COMMAND $ENV{REHEARSAL_PATCHELF} --replace-needed LLVMEnzyme-15.so LLVMEnzyme-${LLVM_VERSION_MAJOR}.so ${name}.so)
endfunction()

add_plugin(LLVMEnzyme-${LLVM_VERSION_MAJOR})
if(Clang_FOUND)
  add_plugin(ClangEnzyme-${LLVM_VERSION_MAJOR})
endif()
add_plugin(LLDEnzyme-${LLVM_VERSION_MAJOR})
add_custom_target(Enzyme-${LLVM_VERSION_MAJOR} ALL COMMAND echo "the library for other front ends was built" COMMAND false)
