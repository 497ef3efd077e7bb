// A CUDA kernel in which each thread differentiates a device function at its own point.
#include <enzyme.h>

// CUDA's own headers define these. The stack may not pass those on.
#ifndef __global__
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#endif

// The Lennard-Jones energy of two atoms at that distance.
__device__ double energy(double distance) {
  const double cube = distance * distance * distance, inverse_sixth = 1 / (cube * cube);
  return 4 * inverse_sixth * (inverse_sixth - 1);
}

extern "C" __global__ void forces(const double* distances, double* results, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) results[i] = -__enzyme_autodiff((void*)energy, enzyme_out, distances[i]);
}
