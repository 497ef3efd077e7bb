#pragma once
#include <camp/resource/host.hpp>
// camp comes first, so that it gets no standard header from another file.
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
template <int threads, bool waits = true> struct cuda_exec {
  template <class Body> static void run(int size, Body body) {
    kernel<<<(size + threads - 1) / threads, threads>>>(size, body);
    if (waits) cudaDeviceSynchronize();
  }
};
template <int threads> using cuda_exec_async = cuda_exec<threads, false>;
#else
#define RAJA_DEVICE
#endif
}  // namespace RAJA

#include "policy/apollo_multi/forall.hpp"
#include "pattern/forall.hpp"
