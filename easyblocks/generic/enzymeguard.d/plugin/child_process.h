// Enzyme runs in a child of the compiler. It can then neither change the user's other code nor crash the compiler, and
// a failed attempt can be made again in another way.
#pragma once

#include "ir.h"

namespace guard {

enum class Outcome : char {
  kDone,
  kRefused,      // the guard knows that no attempt can succeed
  kFailed,       // Enzyme reported an error
  kCrashed,      // Enzyme ended without a report
  kMixedMemory,  // memory with and without derivatives meet in one pointer
};

struct ChildResult {
  Outcome outcome = Outcome::kCrashed;
  std::string content;  // bitcode if the work is done, and otherwise the message
  std::string printed;  // on its standard error
  std::vector<std::string> warnings;
  std::string last_place;
};

// `work` must not return, but call end_child.
ChildResult run_in_child(function_ref<void()> work);

[[noreturn]] void end_child(Outcome outcome, StringRef content);
void warn_from_child(StringRef message);

// Says what the child is working on, for the message in case it crashes.
void report_place(StringRef place);

bool is_child();

}  // namespace guard
