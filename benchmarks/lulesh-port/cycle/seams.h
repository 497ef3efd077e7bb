// Data movement within a rank. Only these kernels cross lanes: where one run of a row ends, the next lane's begins.
#pragma once

#include "../physics/blocks.h"

// A node between two runs is stored twice, in a row's last and first blocks. Both copies get its whole force.
template <Use use>
void sum_forces_at_seams(VectorLanes* __restrict first, VectorLanes* __restrict last) {
  for (long lane = 0; lane + 1 < kLanes; ++lane) {
    const Vec3 total = (*last)[lane] + (*first)[lane + 1];
    last->set(lane, total);
    first->set(lane + 1, total);
  }
}

// The last lane ends at a free face, beyond which the slope is 0.
template <Use use>
void fill_ghost_above(const Lanes* __restrict first, Lanes* __restrict ghost) {
  for (long lane = 0; lane + 1 < kLanes; ++lane) (*ghost)[lane] = (*first)[lane + 1];
  (*ghost)[kLanes - 1] = 0;
}

template <Use use>
void fill_ghost_below(const Lanes* __restrict last, Lanes* __restrict ghost) {
  for (long lane = 1; lane < kLanes; ++lane) (*ghost)[lane] = (*last)[lane - 1];
}

// Beyond a symmetry plane a zone sees its own slope.
template <Use use>
void mirror_first_lane(const Lanes* __restrict own, Lanes* __restrict ghost) {
  (*ghost)[0] = (*own)[0];
}

template <Use use>
void mirror_block(const Lanes* __restrict own, Lanes* __restrict ghost) {
  FOR_EACH_LANE(lane) (*ghost)[lane] = (*own)[lane];
}
