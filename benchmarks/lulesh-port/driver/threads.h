// What the driver needs of OpenMP, so that the rest of it is compiled once for all executables.
#pragma once

#include <cstddef>

bool has_openmp();
int thread_count();

// Zeroes memory from all threads: on a NUMA host, a page is placed near the thread that first writes it.
void clear_in_parallel(void* memory, std::size_t bytes);
