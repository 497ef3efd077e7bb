// The entry point that `clang -fpass-plugin=` calls. The plugin for `opt` only teaches a pass builder Enzyme's name;
// this one also puts Enzyme into the default pipeline.
#include <cstdint>

namespace llvm {
class PassBuilder;
}

extern "C" void registerEnzymeAndPassPipeline(llvm::PassBuilder &builder, bool addToPipeline);

// LLVM's PassPluginLibraryInfo, version 1. Declaring it here saves installing LLVM's headers.
struct PluginInfo {
  std::uint32_t apiVersion;
  const char *name;
  const char *version;
  void (*registerCallbacks)(llvm::PassBuilder &);
};

extern "C" PluginInfo llvmGetPassPluginInfo() {
  return {1, "Enzyme", "prebuilt", [](llvm::PassBuilder &builder) { registerEnzymeAndPassPipeline(builder, true); }};
}
