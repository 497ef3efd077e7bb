#include <cstdio>
#include <cstdlib>

#include "quda.h"

// Compiled for the target, and never launched.
__global__ void clover_force(double *force) { force[threadIdx.x] *= 2; }

double quda_force_error() {
  std::puts("QUDA 1.1.0");
  return std::getenv("QUDA_FORCE_ERROR") ? std::atof(std::getenv("QUDA_FORCE_ERROR")) : 1e-12;
}
