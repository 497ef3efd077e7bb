// Enzyme's own handling of a region's loops is right only for the simplest. So it gets to see a region as one call of a
// plain function on each thread. A region whose threads depend on each other's order runs on one thread instead.
#pragma once

#include "data_flow.h"

namespace guard {

// Prepares each region for Enzyme. Returns whether there was any.
bool prepare_parallel_regions(DataFlow& flow, bool is_forward, bool uses_one_thread);

// Forward mode knows no regions, so they are plain calls while Enzyme runs. This makes regions of them again.
void restore_parallel_regions(Module& module);

}  // namespace guard
