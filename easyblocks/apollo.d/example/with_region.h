// The loop, with Apollo's own interface.
#include <apollo/Apollo.h>
#include <apollo/Region.h>
#include <unistd.h>

#include <cstdlib>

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
  // Apollo owns it.
  static auto *region = new Apollo::Region(/* features */ 1, "tunable", /* policies */ 2);
  Apollo::RegionContext *context = region->begin(timing());
  region->setFeature(context, size);
  const int policy = region->getPolicyIndex(context);
  for (int i = 0; i < size; i++) counts[i]++;
  if (policy != fastest) usleep(1000 * delay);
  region->end(context);
  return policy;
}
