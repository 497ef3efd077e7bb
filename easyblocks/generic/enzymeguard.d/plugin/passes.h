// Runs LLVM's passes, with the settings of the compiler that has loaded the plugin.
#pragma once

#include <llvm/IR/PassManager.h>

#include "ir.h"

namespace llvm {
class PassBuilder;
}

namespace guard {

struct Passes {
  PassBuilder& builder;
  ModuleAnalysisManager& analyses;

  // `pipeline` is written as for `opt -passes=`.
  void run(Module& module, StringRef pipeline) const;

  // Inlines and simplifies as -O2 does, but neither unrolls nor vectorises.
  void simplify(Module& module) const;
};

}  // namespace guard
