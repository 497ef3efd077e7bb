// One attempt to differentiate a function: all that the child process does, in order.
#pragma once

#include "passes.h"
#include "requests.h"

namespace guard {

struct Strategy {
  bool is_simplified;             // whether the compiler has already optimised the code as a whole
  bool checks_activity = false;   // Enzyme finds out at run time which pointers have a shadow, which is slower
  bool saves_everything = false;  // Enzyme does not search for the least that the reverse pass needs
  bool uses_one_thread = false;
  bool inlines_everything = false;  // Enzyme then knows more of what the memory holds
};

[[noreturn]] void attempt(Module& module, std::vector<Request> requests, const Strategy& strategy,
                          const Passes& passes);

}  // namespace guard
