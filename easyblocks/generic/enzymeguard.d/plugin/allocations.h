// Enzyme knows only memory from malloc and plain `new`, and moves variables from the stack to malloc's.
#pragma once

#include "data_flow.h"

namespace guard {

// Turns each aligned allocation into a plain one. Returns the largest alignment that was asked for.
uint64_t drop_alignments(Module& module);

// Gives that alignment, or a larger one that a variable needs, to all that the derivative allocates.
void restore_alignment(Module& module, uint64_t alignment);

// Enzyme frees memory in the forward pass if the reverse pass does not name it, even if that reads it through another
// pointer. This gives each allocation a call that counts as naming it, and release_kept_memory removes those calls.
void keep_for_reverse_pass(Function& function);
void release_kept_memory(Module& module);

// The reverse pass needs an array of variable length, and its shadow, after the array's scope has ended.
void keep_stack(Function& function);

// Enzyme takes memmove for memcpy. Returns whether there was any.
bool copy_through_temporaries(DataFlow& flow);

}  // namespace guard
