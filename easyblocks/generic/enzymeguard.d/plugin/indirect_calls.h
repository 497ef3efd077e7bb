// Enzyme does not follow function pointers, virtual calls or std::function reliably, so they become direct calls.
#pragma once

#include "data_flow.h"

namespace guard {

// Returns the functions that a call may reach, judged by its type or its place in a table of virtual functions.
std::vector<Function*> possible_callees(CallBase& call);

// Turns each indirect call into `if (p == f) f(); else if (p == g) g(); else stop`. Returns whether there was any.
bool make_calls_direct(DataFlow& flow);

// Decides on what remains in the last branch: a call that has nothing to do with derivatives runs, and others stop.
void settle_unknown_callees(DataFlow& flow);

}  // namespace guard
