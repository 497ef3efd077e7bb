// A shadow is the memory in which Enzyme keeps the derivatives of other memory.
#pragma once

#include "data_flow.h"

namespace guard {

// Refuses code whose results depend on a value that passed through memory with no shadow, or through text.
void refuse_lost_derivatives(const DataFlow& flow);

// Gives each global that gets derivatives a shadow, which every request clears. Returns whether there was any.
bool give_globals_shadows(const DataFlow& flow, ArrayRef<Request> requests);

// Stops a request whose input the code also reads through a global, where it would count as a constant.
void check_inputs_against_globals(const DataFlow& flow, const Request& request);

}  // namespace guard
