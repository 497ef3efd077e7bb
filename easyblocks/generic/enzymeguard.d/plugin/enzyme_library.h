// What the guard uses of Enzyme's library, whose headers are not installed.
#pragma once

#include <llvm-c/Types.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

#include "ir.h"

namespace llvm {
class AAResults;
class DominatorTree;
class Loop;
class LoopInfo;
class PassBuilder;
class ScalarEvolution;
class TargetLibraryInfo;
}  // namespace llvm

class TypeResults;

enum class DerivativeMode;

class PreProcessCache {
 public:
  llvm::Function* preprocessForClone(llvm::Function* function, DerivativeMode mode);
  llvm::AAResults& getAAResultsFromFunction(llvm::Function* function);
};

class GradientUtils {
 public:
  bool legalRecompute(const llvm::Value* value, const llvm::ValueToValueMapTy& at_hand, llvm::IRBuilder<>* builder,
                      bool is_reverse, bool may_use_tape) const;
  llvm::Value* lookupM(llvm::Value* value, llvm::IRBuilder<>& builder, const llvm::ValueToValueMapTy& at_hand,
                       bool may_recompute, llvm::BasicBlock* scope);
  void ensureLookupCached(llvm::Instruction* instruction, bool frees, llvm::BasicBlock* scope, llvm::MDNode* type);
};

bool writesToMemoryReadBy(const TypeResults*, llvm::AAResults&, llvm::TargetLibraryInfo&, llvm::Instruction* reader,
                          llvm::Instruction* writer);

// At the beginning, this reads the tables of custom rules, and keeps their functions from being inlined until the end.
bool preserveNVVM(bool is_beginning, llvm::Module& module);

enum class EnzymeError {
  kNoDerivative = 0,
  kNoShadow = 1,
  kConflictingTypes = 2,
  kNoType = 3,
  kTypeTooDeep = 6,
  kMixedActivity = 7,
};

extern "C" {
void registerEnzymeAndPassPipeline(llvm::PassBuilder& builder, bool add_to_pipeline);

// Lets the handler say whether the reverse pass needs an argument of the function of that name.
void EnzymeRegisterDiffUseCallHandler(const char* name,
                                      uint8_t (*handler)(LLVMValueRef call, const void* state, LLVMValueRef argument,
                                                         uint8_t is_shadow, int mode, uint8_t* uses_default));

// If the handler returns, Enzyme goes on with its result in place of the missing derivative.
extern LLVMValueRef (*CustomErrorHandler)(const char* text, LLVMValueRef at, EnzymeError kind, const void* state,
                                          LLVMValueRef value, LLVMBuilderRef builder);

extern llvm::cl::opt<bool> EnzymeGlobalActivity, EnzymeLoopInvariantCache, EnzymeMinCutCache, EnzymeOMPOpt,
    EnzymePostOpt, EnzymeRematerialize;
}
