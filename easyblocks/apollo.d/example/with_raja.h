// The loop, as a RAJA forall. Its body finds out which policy runs it, and so does not take Apollo's word for it.
#include <apollo/Apollo.h>

#include <RAJA/RAJA.hpp>
#include <cstdio>
#include <cstdlib>

#if defined(RAJA_ENABLE_CUDA) || defined(RAJA_ENABLE_HIP)

// The second policy is asynchronous, so Apollo has to time it with the GPU's own timer.
#ifdef RAJA_ENABLE_CUDA
using Policies = camp::list<RAJA::cuda_exec<64>, RAJA::cuda_exec_async<256>>;
#define GPU(name) cuda##name
#else
using Policies = camp::list<RAJA::hip_exec<64>, RAJA::hip_exec_async<256>>;
#define GPU(name) hip##name
#endif

inline int *allocate(int size) {
  int *values = nullptr;
  if (GPU(MallocManaged)(&values, size * sizeof(int)) != GPU(Success)) {
    std::fputs("cannot allocate memory on a GPU\n", stderr);
    std::exit(1);
  }
  for (int i = 0; i < size; i++) values[i] = 0;
  return values;
}
inline void wait_for_loop() { (void)GPU(DeviceSynchronize)(); }
__device__ inline int running_policy() { return blockDim.x == 256; }
__device__ inline void hold_up(int milliseconds) {
  for (const long long start = clock64(); clock64() - start < 1000000LL * milliseconds;) continue;
}

#else

#include <omp.h>
#include <unistd.h>

using Policies = camp::list<RAJA::seq_exec, RAJA::omp_parallel_for_exec>;

inline int *allocate(int size) { return static_cast<int *>(std::calloc(size, sizeof(int))); }
inline void wait_for_loop() {}
inline int running_policy() { return omp_get_level(); }
inline void hold_up(int milliseconds) { usleep(1000 * milliseconds); }

#endif

// Returns the policy that ran.
inline int count_up(int *counts, int size, int fastest, int delay) {
  static int *const result = allocate(1);
  int *const policy = result;  // a lambda does not capture a static
  RAJA::forall<RAJA::apollo_multi_exec<Policies>>(RAJA::RangeSegment(0, size), [=] RAJA_DEVICE(int i) {
    counts[i]++;
    if (i == 0 && (*policy = running_policy()) != fastest) hold_up(delay);
  });
  wait_for_loop();
  return *policy;
}

// RAJA uses Apollo's synchronous context, in which no measurement stays pending.
inline void finish_measuring() {}
