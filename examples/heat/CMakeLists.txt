cmake_minimum_required(VERSION 3.20)
project(heat CXX)

find_package(Enzyme REQUIRED)
find_package(MPI REQUIRED)
find_package(OpenMP REQUIRED)

# Enzyme sees the code of every target that has LLDEnzymeFlags. As PUBLIC, it reaches the program too.
add_library(rod STATIC rod.cpp halo.cpp)
target_link_libraries(rod PUBLIC LLDEnzymeFlags MPI::MPI_CXX OpenMP::OpenMP_CXX)

add_executable(heat main.cpp)
target_link_libraries(heat PRIVATE rod)
