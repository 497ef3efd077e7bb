foreach(name gaspiEx comprEx allreduce_speed comprex_speed)
  add_executable(example_${name}_c example.cpp)
  target_link_libraries(example_${name}_c ${GASPI_CXX} GPI2::GPI2)
endforeach()
