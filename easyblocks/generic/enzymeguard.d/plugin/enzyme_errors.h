// Turns Enzyme's errors, which speak of LLVM's instructions, into messages about the user's code.
#pragma once

#include "ir.h"

namespace guard {

// From now on, an error of Enzyme's ends the child.
void catch_enzyme_errors(LLVMContext& context);

}  // namespace guard
