// Calls of libraries that Enzyme gets wrong or cannot compile, spelled in ways that it gets right.
#pragma once

#include "data_flow.h"

namespace guard {

// Replaces functions of the C library and of BLAS by those of ../runtime. Returns whether there was any.
bool substitute_routines(DataFlow& flow);

// Refuses threads, jumps, assembly and varying arguments, and stops where an exception would be caught.
void refuse_unfollowable_calls(DataFlow& flow);

// Lets a function with no code run as it is if no derivative reaches it, and refuses some that Enzyme would let pass.
void settle_external_calls(DataFlow& flow);

}  // namespace guard
