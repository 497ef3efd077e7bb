// The child's copy of the module. Only the derivative goes back from it, with its own copy of each function it calls.
#pragma once

#include <llvm/ADT/StringSet.h>

#include "requests.h"

namespace guard {

// Lets the child's code refer to all that the module defines, for as long as this exists.
class SharedNames {
 public:
  explicit SharedNames(Module& module);
  ~SharedNames();

 private:
  struct Saved {
    WeakTrackingVH value;
    GlobalValue::LinkageTypes linkage;
  };
  std::vector<Saved> saved_;
};

// Returns whether no other file can name the variable, even while its name is shared.
bool is_local_to_file(const GlobalVariable& variable);

class PrivateCopy {
 public:
  // Drops the code that the requests cannot reach.
  PrivateCopy(Module& module, ArrayRef<Request> requests);

  // Drops it again, once no indirect call needs a candidate any more.
  void keep_only_called_code(ArrayRef<Request> requests);

  // Makes the address of a function mean the parent's function, and hides from Enzyme that it is a function's.
  void separate_addresses(ArrayRef<Request> requests);

  // Returns bitcode that defines the requests' functions, and of the parent's names nothing else.
  std::string finish();

 private:
  void keep_only(const SetVector<Function*>& needed);

  Module& module_;
  std::vector<Function*> entries_;
  StringSet<> parents_names_;
  std::vector<std::pair<WeakVH, FunctionType*>> addresses_;
};

// Returns the code that the derivative of a function may need, with its custom rules and all that pointers may lead to.
SetVector<Function*> reachable_from(Function& start);

// Links what the child has returned into the parent's module.
void adopt_derivative(Module& module, StringRef bitcode);

}  // namespace guard
