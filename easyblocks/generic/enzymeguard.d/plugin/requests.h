// A request is a call of __enzyme_autodiff or one of its kin.
#pragma once

#include "ir.h"

namespace guard {

class Request {
 public:
  explicit Request(CallBase& call) : call_(&call) {}

  static bool is_request(const Instruction& instruction);
  static std::vector<Request> all_in(Module& module);

  CallBase& call() const { return *call_; }
  bool is_forward() const;

  // Returns the function to differentiate, or null if that is known only at run time.
  Function* function() const;
  Use& function_operand() const;

  // What is passed for one of the function's parameters. `value` is null where the markers were not understood.
  struct Input {
    Value* value = nullptr;
    bool has_derivative = true;
  };
  std::vector<Input> inputs() const;
  bool has_marker(StringRef name) const;

  // Moves the request, with its markers and constants, into a new function, and calls that in its place.
  void outline();

  // Enzyme applies its rule for a function such as sin only to a call of it, so this asks for a function that makes
  // one.
  void wrap_declared_function();

  // Adds a marker that applies to the whole request.
  void add_marker(StringRef name);

 private:
  CallBase* call_;
};

// Inlines each function that passes its own argument on as the function to differentiate.
void resolve_functions(Module& module);

}  // namespace guard
