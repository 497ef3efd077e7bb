// Shares the planes of the mesh among OpenMP threads so that neither a stage nor its adjoint has a race.
#pragma once

#include "cycle.h"

// Works through the slab of planes begin <= k < end.
using Stage = void (*)(const Domain*, const Fields*, long begin, long end, long thread, long phase);

// Each thread's planes are cut into `Phases` slabs, and each phase is one parallel region. Slabs that run together
// are then at least Phases - 1 planes apart. So a stage needs as many phases as the planes that one plane's work
// touches, reads included: the adjoint of a read is a write.
template <Stage Work, long Phases>
INLINE void sweep(const Domain* domain, const Fields* fields, long planes) {
  const long most_threads = planes < Phases ? 1 : planes / Phases;
  const long threads = domain->threads < most_threads ? domain->threads : most_threads;
#pragma clang loop unroll(full)
  for (long phase = 0; phase < Phases; ++phase) {
#pragma omp parallel for schedule(static) firstprivate(domain, fields, planes, threads, phase)
    for (long thread = 0; thread < threads; ++thread) {
      const long first = planes * thread / threads, count = planes * (thread + 1) / threads - first;
      const long begin = first + (count * phase + Phases - 1) / Phases;
      const long end = first + (count * (phase + 1) + Phases - 1) / Phases;
      Work(domain, fields, begin, end, thread, phase);
    }
  }
}
