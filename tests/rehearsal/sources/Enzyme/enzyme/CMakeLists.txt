# Stands in for Enzyme, whose CMake project is not at the top. Its plugins are copies of the prebuilt ones.
cmake_minimum_required(VERSION 3.13)
project(Enzyme)
set(CMAKE_CXX_STANDARD 17)
option(ENZYME_CLANG "Build the Clang plugin" ON)
option(ENZYME_BC_LOADER "" OFF)

find_package(LLVM REQUIRED CONFIG)
# Without Clang, the plugin for it is skipped and nothing is said.
if(ENZYME_CLANG AND DEFINED Clang_DIR)
  find_package(Clang REQUIRED CONFIG PATHS ${Clang_DIR} NO_DEFAULT_PATH)
endif()
add_subdirectory(Enzyme)
