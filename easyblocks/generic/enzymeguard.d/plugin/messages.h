// What the guard tells users: the place in their code, the cause, and what to write instead.
#pragma once

#include "ir.h"

namespace guard {

struct Problem {
  std::string cause, remedy;
};

// Returns "file:line: in function", for the innermost place that is in the user's own code.
std::string place_of(const Instruction& instruction);

std::string source_name(const Value& value);
std::string message_for(const Instruction& at, const Problem& problem);

// Gives up on the derivative. Code that may never run stops there instead, and only then does this return.
void refuse(Instruction& at, const Problem& problem);

// Ends the program if it comes to `at`.
void stop_at(Instruction& at, const Problem& problem);
void stop_here(IRBuilder<>& builder, const Instruction& at, const Problem& problem);

// Lets messages about a parallel region name the function in which it stands.
void name_after_host(Function& region, const Function& host);

// A function that is differentiated only because a pointer might lead to it.
void mark_as_guess(Function& function);
bool is_guess(const Function& function);

}  // namespace guard
