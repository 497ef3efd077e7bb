#pragma once
#include <apollo/Region.h>

#include <cstdint>
#include <cstdlib>
#include <string>
#include <tuple>

#include "config.hpp"

namespace camp {
template <class... Types> using list = std::tuple<Types...>;
}

namespace RAJA {
struct RangeSegment {
  RangeSegment(int, int end) : size(end) {}
  int size;
};
template <class Policies> struct apollo_multi_exec : Policies {
  using policies = Policies;
};

struct seq_exec {
  template <class Body> static void run(int size, Body body) {
    for (int i = 0; i < size; i++) body(i);
  }
};

#ifdef RAJA_ENABLE_OPENMP
struct omp_parallel_for_exec {
  template <class Body> static void run(int size, Body body) {
#pragma omp parallel for
    for (int i = 0; i < size; i++) body(i);
  }
};
#endif

#ifdef RAJA_ENABLE_CUDA
#define RAJA_DEVICE __device__
template <class Body> __global__ void kernel(int size, Body body) {
  if (const int i = blockIdx.x * blockDim.x + threadIdx.x; i < size) body(i);
}
template <int threads> struct cuda_exec {
  template <class Body> static void run(int size, Body body) {
    kernel<<<(size + threads - 1) / threads, threads>>>(size, body);
    cudaDeviceSynchronize();
  }
};
#else
#define RAJA_DEVICE
#endif

template <class Multi, class Body> void forall(RangeSegment range, Body body) {
  // As upstream's, the region is named after an address in the program.
  static char place;
  static Apollo::Region region(1, std::to_string(reinterpret_cast<std::uintptr_t>(&place)).c_str(), 2);
  auto *context = region.begin(Apollo::Region::TIMING_SYNC);
  region.setFeature(context, range.size);
  const char *fault = std::getenv("STAND_IN_IS_WRONG");
  if (fault && fault == std::string("range")) range.size--;
  if (region.getPolicyIndex(context) == 0 || (fault && fault == std::string("dispatch")))
    std::tuple_element_t<0, typename Multi::policies>::run(range.size, body);
  else
    std::tuple_element_t<1, typename Multi::policies>::run(range.size, body);
  region.end(context);
}
}  // namespace RAJA
