// The guard: the plugin that Clang and LLD load in place of Enzyme's own. docs/packages/enzyme-guard.md describes it.
#include <dlfcn.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Passes/PassPlugin.h>

#include "child_process.h"
#include "derivatives.h"
#include "enzyme_library.h"
#include "mpi_calls.h"
#include "requests.h"

// Enzyme's own version declares what it believes of library functions, such as that modf writes no memory. That is
// for derivatives alone. Its library calls this by name, so the definition here takes the place of its own.
bool attributeKnownFunctions(llvm::Function& function) {
  static const auto own =
      reinterpret_cast<bool (*)(llvm::Function&)>(dlsym(RTLD_NEXT, "_Z23attributeKnownFunctionsRN4llvm8FunctionE"));
  if (!guard::is_child() || !function.isDeclaration()) return false;
  // These give a second result through a pointer.
  if (guard::contains_any(function.getName(), {"modf", "remquo", "sincos", "gamma", "frexp"})) return false;
  // Enzyme would change the type of a BLAS function that the guard's own rules call.
  if (function.getName().contains("gemm")) return false;
  return own(function);
}

namespace guard {

void Passes::run(Module& module, StringRef pipeline) const {
  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(passes, pipeline));
  analyses.invalidate(module, PreservedAnalyses::none());
  passes.run(module, analyses);
}

void Passes::simplify(Module& module) const {
  analyses.invalidate(module, PreservedAnalyses::none());
  builder.buildModuleSimplificationPipeline(OptimizationLevel::O2, ThinOrFullLTOPhase::None).run(module, analyses);
}

namespace {

bool mentions_enzyme(const Module& module) {
  for (const GlobalValue& value : module.global_values())
    if (value.getName().contains("__enzyme_") || value.getName() == "llvm.global.annotations") return true;
  return false;
}

// Enzyme has further calls, for batches and for other precisions, which the guard leaves to it.
bool has_other_enzyme_calls(Module& module) {
  for (const Function& function : module)
    if (function.isDeclaration() && function.getName().contains("__enzyme_") && !function.use_empty()) return true;
  return false;
}

// Runs before the compiler optimises.
struct KeepRules : PassInfoMixin<KeepRules> {
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module& module, ModuleAnalysisManager&) {
    if (!mentions_enzyme(module)) return PreservedAnalyses::all();
    // Two requests in the branches of an `if` would become one that chooses its function at run time.
    for (const Request& request : Request::all_in(module)) request.call().addFnAttr(Attribute::NoMerge);
    preserveNVVM(true, module);
    return PreservedAnalyses::none();
  }
};

struct Differentiate : PassInfoMixin<Differentiate> {
  PassBuilder& builder;
  bool is_simplified;

  static bool isRequired() { return true; }

  PreservedAnalyses run(Module& module, ModuleAnalysisManager& analyses) {
    const Passes passes{builder, analyses};
    const bool has_requests = !Request::all_in(module).empty();
    if (has_requests) make_derivatives(module, is_simplified, passes);
    if (has_other_enzyme_calls(module)) passes.run(module, "enzyme");
    choose_shims(module, false);
    preserveNVVM(false, module);
    if (has_requests) {
      passes.simplify(module);
      passes.run(module, "function(gvn,sroa,loop(loop-deletion)),globalopt");
    }
    return PreservedAnalyses::none();
  }
};

void register_passes(PassBuilder& builder) {
  registerEnzymeAndPassPipeline(builder, false);
  builder.registerPipelineStartEPCallback(
      [](ModulePassManager& passes, OptimizationLevel) { passes.addPass(KeepRules()); });
  builder.registerOptimizerEarlyEPCallback([&builder](ModulePassManager& passes, OptimizationLevel level) {
    passes.addPass(Differentiate{{}, builder, level != OptimizationLevel::O0});
  });
  builder.registerFullLinkTimeOptimizationEarlyEPCallback([&builder](ModulePassManager& passes, OptimizationLevel) {
    passes.addPass(KeepRules());
    passes.addPass(Differentiate{{}, builder, false});
  });
}

}  // namespace
}  // namespace guard

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Enzyme", "guarded", guard::register_passes};
}
