// Replaces each request in a module by a call of its derivative, or reports why there is none.
#pragma once

#include "passes.h"

namespace guard {

// `is_simplified` says whether the compiler has already optimised the module as a whole.
void make_derivatives(Module& module, bool is_simplified, const Passes& passes);

}  // namespace guard
