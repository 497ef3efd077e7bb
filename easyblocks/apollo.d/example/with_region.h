// The loop, with Apollo's own interface.
#include <apollo/Apollo.h>
#include <apollo/Region.h>
#include <unistd.h>

#include <cstdlib>

#if defined(ENABLE_CUDA)
#include <cuda_runtime_api.h>
#elif defined(ENABLE_HIP)
#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__
#endif
#include <hip/hip_runtime_api.h>
#endif

// Apollo owns it.
inline Apollo::Region *the_region() {
  static auto *region = new Apollo::Region(/* features */ 1, "tunable", /* policies */ 2);
  return region;
}

inline int *allocate(int size) { return static_cast<int *>(std::calloc(size, sizeof(int))); }

inline Apollo::Region::TimingKind timing() {
  if (!std::getenv("TUNABLE_GPU_TIMER")) return Apollo::Region::TIMING_SYNC;
#ifdef ENABLE_HIP
  return Apollo::Region::TIMING_HIP_ASYNC;
#else
  return Apollo::Region::TIMING_CUDA_ASYNC;
#endif
}

// Returns the policy that ran.
inline int count_up(int *counts, int size, int fastest, int delay) {
  Apollo::Region *region = the_region();
  Apollo::RegionContext *context = region->begin(timing());
  region->setFeature(context, size);
  const int policy = region->getPolicyIndex(context);
  for (int i = 0; i < size; i++) counts[i]++;
  if (policy != fastest) usleep(1000 * delay);
  region->end(context);
  return policy;
}

// Apollo would read a GPU's last timer after main has returned, when the GPU's run-time library is gone, and abort.
inline void finish_measuring() {
#if defined(ENABLE_CUDA)
  cudaDeviceSynchronize();
#elif defined(ENABLE_HIP)
  (void)hipDeviceSynchronize();
#endif
  the_region()->collectPendingContexts();
}
