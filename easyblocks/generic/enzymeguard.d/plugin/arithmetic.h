// Single operations whose adjoints Enzyme gets wrong or refuses, spelled in ways that it gets right.
#pragma once

#include "data_flow.h"

namespace guard {

// Enzyme forgets the sign in the adjoint of an atomic subtraction.
void add_instead_of_subtracting(Function& function);

// Vector code, such as Eigen's, takes an absolute value by clearing the sign's bit. Returns whether there was any.
bool recognise_absolute_values(DataFlow& flow);

// Returns whether a root or a logarithm may give NaN. If the code then leaves that unused, Enzyme must let an adjoint
// of 0 win over it, which costs a test in each product. Code that is compiled with -fno-math-errno is spared that.
bool prepare_for_unused_nans(DataFlow& flow);

}  // namespace guard
