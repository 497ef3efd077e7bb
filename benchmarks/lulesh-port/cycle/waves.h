// All four stages in one pass over the planes, each a little behind the last, so that what one writes is still in
// cache when the next reads it. The adjoint, which moves about twice the data, gains most.
#pragma once

#include "stages.h"

// With fewer planes for each thread, the work on two seams would touch the same plane.
constexpr long kLeastPlanesOfWave = 8;

// Ranks must exchange halos between the stages.
INLINE bool can_run_as_waves(const Domain* domain) {
  return domain->is_alone && (domain->threads == 1 || domain->layout.size >= kLeastPlanesOfWave * domain->threads);
}

struct Range {
  long begin, end;
  INLINE bool holds(long k) const { return begin <= k && k < end; }
};

// As much of the slab begin <= k < end as needs nothing from another slab. Each stage stops further from a seam.
STAGE wave(const Domain* domain, const Fields* fields, long begin, long end, long thread) {
  const long below = begin > 0, above = end < domain->layout.size;
  const Range force{begin, end - above}, motion{begin + below, end + 1 - 2 * above};
  const Range kinematics{begin + below, end - 2 * above}, energy{begin + 2 * below, end - 3 * above};
  for (long k = begin; k < end + 2; ++k) {
    if (force.holds(k)) force_plane(domain, fields, k, k == begin, true);
    if (motion.holds(k)) motion_stage(domain, fields, k, k + 1, thread, 0);
    if (kinematics.holds(k - 1)) kinematics_stage(domain, fields, k - 1, k, thread, 0);
    if (energy.holds(k - 2)) energy_stage(domain, fields, k - 2, k - 1, thread, 0);
  }
}

// What two waves left undone, where one slab ends and the next begins at plane k.
STAGE close_seam(const Domain* domain, const Fields* fields, long k, long thread) {
  force_plane(domain, fields, k - 1, false, false);
  motion_stage(domain, fields, k - 1, k + 1, thread, 0);
  kinematics_stage(domain, fields, k - 2, k + 1, thread, 0);
  energy_stage(domain, fields, k - 3, k + 2, thread, 0);
}

INLINE void run_as_waves(const Domain* domain, const Fields* fields) {
  const long size = domain->layout.size, threads = domain->threads;
#pragma omp parallel for schedule(static) firstprivate(domain, fields, size, threads)
  for (long thread = 0; thread < threads; ++thread)
    wave(domain, fields, size * thread / threads, size * (thread + 1) / threads, thread);
#pragma omp parallel for schedule(static) firstprivate(domain, fields, size, threads)
  for (long thread = 0; thread < threads; ++thread)
    if (thread > 0) close_seam(domain, fields, size * thread / threads, thread);
}
