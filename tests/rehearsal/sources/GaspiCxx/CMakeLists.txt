# Stands in for GaspiCxx: static by default, with -Werror after the user's flags, and code that draws a warning.
cmake_minimum_required(VERSION 3.8)
set(CMAKE_MODULE_PATH "${CMAKE_SOURCE_DIR}/cmake")
include (read_version)
configure_version(VERSION_FILE "${CMAKE_SOURCE_DIR}/version.in")
project(GaspiCxx CXX)
option(ENABLE_TESTS "" OFF)
set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} -Wall -Wextra -Werror")

find_program(GASPI_RUN gaspi_run REQUIRED)
find_library(GPI2_LIBRARY GPI2 REQUIRED)
find_library(GPI2_DEBUG_LIBRARY GPI2-dbg REQUIRED)
find_package(IBverbs)

add_library(GaspiCxx runtime.cpp)
target_include_directories(GaspiCxx PRIVATE include)
target_link_libraries(GaspiCxx ${GPI2_LIBRARY} ${IBverbs_LIBRARIES})
install(TARGETS GaspiCxx)
install(DIRECTORY include/ DESTINATION include)
