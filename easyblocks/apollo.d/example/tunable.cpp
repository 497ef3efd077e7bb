// One loop with two policies, of which the first is faster for small sizes and the second for large ones.
// Usage: tunable [EXECUTIONS [DELAY]]. The slower policy is held up by DELAY milliseconds, so that noise cannot win.
#include <cstdio>
#include <cstdlib>
#include <string>

#ifdef WITH_MPI
#include <mpi.h>
#endif

#ifdef WITH_RAJA
#include "with_raja.h"
#else
#include "with_region.h"
#endif

int main(int argc, char **argv) {
#ifdef WITH_MPI
  MPI_Init(&argc, &argv);
#endif
  const int executions = argc > 1 ? std::atoi(argv[1]) : 16, delay = argc > 2 ? std::atoi(argv[2]) : 50;
  const int sizes[] = {100, 200, 10000, 20000};
  int *counts = allocate(sizes[3]);
  std::string policies;
  for (int execution = 0; execution < executions; execution++) {
    // Each size comes twice, so that eight executions in turn try every size with every policy.
    const int size = sizes[execution / 2 % 4], fastest = size > 1000;
    policies += std::to_string(count_up(counts, size, fastest, delay));
  }
  finish_measuring();
  long sum = 0;
  for (int i = 0; i < sizes[3]; i++) sum += counts[i];
  std::printf("policies %s sum %ld\n", policies.c_str(), sum);
#ifdef WITH_MPI
  MPI_Finalize();
#endif
}
