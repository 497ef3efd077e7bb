// Shapes of loops that Enzyme's reverse mode runs backwards wrongly.
#pragma once

#include "ir.h"

namespace guard {

// Returns whether a loop has a second entry, as through a `goto`. Enzyme takes that for no loop at all.
bool jumps_into_loop(Function& function);

// Enzyme counts a loop's iterations at its exits, and overlooks an exit that only leads back into the loop, as in
// `for (;;) { while (...) { if (done) return; } }`. This gives such an exit a way out, which is never taken.
void add_ways_out(Function& function);

// From each exit of a loop, Enzyme searches every path to the loop's start, which may take for ever. This adds a short
// one, which is never taken either.
void add_shortcuts(Function& function);

// Takes both kinds away again, once Enzyme has run.
void remove_ways_out(Module& module);

}  // namespace guard
