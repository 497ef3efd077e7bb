// The two kernels, as CUDA or as HIP, with one thread for each particle.
#include "pair.h"

#define KERNEL extern "C" __attribute__((global)) void

PAIR_FUNCTION static int threadNumber() {
#ifdef __HIP__
  return __builtin_amdgcn_workgroup_id_x() * threadsPerBlock + __builtin_amdgcn_workitem_id_x();
#else
  return __nvvm_read_ptx_sreg_ctaid_x() * threadsPerBlock + __nvvm_read_ptx_sreg_tid_x();
#endif
}

KERNEL energy(const double *positions, int count, double *result) {
  if (const int self = threadNumber(); self < count) storeEnergy(positions, count, self, result);
}

KERNEL gradient(const double *positions, int count, double *result) {
  if (const int self = threadNumber(); self < count) storeGradient(positions, count, self, result);
}
