// The functions of ../runtime, which are installed as bitcode and linked into the derivatives that use them.
#pragma once

#include "ir.h"

namespace guard {

// Returns the function of that name with its code, or null if there is none.
Function* runtime_function(Module& module, const Twine& name);

// Calls one, and converts the arguments to the types that it takes.
CallInst* call_runtime(IRBuilder<>& builder, const Twine& name, ArrayRef<Value*> arguments);

// Returns a string that Enzyme knows to have no derivative.
Value* text_constant(IRBuilder<>& builder, StringRef text);

// Gives the functions of support.c their code. Until Enzyme has run they are only declared, so that it leaves them
// alone.
void link_support(Module& module);

}  // namespace guard
