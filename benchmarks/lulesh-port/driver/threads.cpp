#include "threads.h"

#include <cstring>

#ifdef _OPENMP
#include <omp.h>

bool has_openmp() { return true; }
int thread_count() { return omp_get_max_threads(); }
#else
bool has_openmp() { return false; }
int thread_count() { return 1; }
#endif

void clear_in_parallel(void* memory, std::size_t bytes) {
  const std::size_t threads = thread_count();
#pragma omp parallel for schedule(static)
  for (std::size_t thread = 0; thread < threads; ++thread) {
    const std::size_t begin = bytes * thread / threads, end = bytes * (thread + 1) / threads;
    std::memset(static_cast<char*>(memory) + begin, 0, end - begin);
  }
}
