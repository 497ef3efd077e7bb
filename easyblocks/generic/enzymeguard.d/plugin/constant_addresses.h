// Enzyme finds a global's shadow through casts and offsets only. It takes any other constant expression, such as a
// choice between two globals, to have no derivative.
#pragma once

#include "ir.h"

namespace guard {

// Turns each such expression into instructions.
void compute_addresses_at_run_time(Module& module);

}  // namespace guard
