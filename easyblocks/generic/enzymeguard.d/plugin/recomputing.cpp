// Three shortcuts by which Enzyme's reverse pass gets a value of the forward pass, and takes that of the wrong
// iteration. Its library calls these functions by name, so the definitions here take the place of its own.
#include <dlfcn.h>

#include "enzyme_library.h"

using namespace llvm;

namespace {

// Enzyme gives each loop a counter that starts at 0 and grows by 1.
bool is_counter(const PHINode& phi) {
  for (const Value* incoming : phi.incoming_values()) {
    const auto* sum = dyn_cast<BinaryOperator>(incoming);
    if (sum && sum->getOpcode() == Instruction::Add && sum->getOperand(0) == &phi &&
        sum->getOperand(1) == ConstantInt::get(Type::getInt64Ty(phi.getContext()), 1))
      return true;
  }
  return false;
}

bool is_carried_by_loop(const Value& value) {
  const auto* phi = dyn_cast<PHINode>(&value);
  return phi && phi->getNumIncomingValues() > 1 && !is_counter(*phi) && any_of(phi->getParent()->phis(), is_counter);
}

// The calls of lookupM that have not returned yet.
struct Lookup {
  const Value* value;
  bool takes_another_load;
};
std::vector<Lookup> open_lookups;

}  // namespace

// Makes Enzyme's working copy of a function. Where the branches of a loop's body all pass on its counter, it would take
// that for the count at which the loop ends.
Function* PreProcessCache::preprocessForClone(Function* function, DerivativeMode mode) {
  using Own = Function* (*)(PreProcessCache*, Function*, DerivativeMode);
  static const auto own = reinterpret_cast<Own>(
      dlsym(RTLD_NEXT, "_ZN15PreProcessCache18preprocessForCloneEPN4llvm8FunctionE14DerivativeMode"));
  Function* copy = own(this, function, mode);
  for (BasicBlock& block : *copy)
    for (PHINode& phi : make_early_inc_range(block.phis()))
      if (auto* same = dyn_cast_or_null<PHINode>(phi.hasConstantValue()); same && is_counter(*same)) {
        phi.replaceAllUsesWith(same);
        phi.eraseFromParent();
      }
  return copy;
}

// Enzyme would compute what a loop carries into an iteration again, from the iteration before.
bool GradientUtils::legalRecompute(const Value* value, const ValueToValueMapTy& at_hand, IRBuilder<>* builder,
                                   bool is_reverse, bool may_use_tape) const {
  using Own = bool (*)(const GradientUtils*, const Value*, const ValueToValueMapTy&, IRBuilder<>*, bool, bool);
  static const auto own =
      reinterpret_cast<Own>(dlsym(RTLD_NEXT,
                                  "_ZNK13GradientUtils14legalRecomputeEPKN4llvm5ValueERKNS0_8ValueMapIS3_NS0_"
                                  "14WeakTrackingVHENS0_14ValueMapConfigIS3_NS0_3sys10SmartMutexILb0EEEEEEEPNS0_"
                                  "9IRBuilderINS0_14ConstantFolderENS0_24IRBuilderDefaultInserterEEEbb"));
  if (is_carried_by_loop(*value) && !at_hand.count(value)) return false;
  return own(this, value, at_hand, builder, is_reverse, may_use_tape);
}

// Puts a value on the tape. lookupM calls this last, for the value that it is about to read from there.
void GradientUtils::ensureLookupCached(Instruction* instruction, bool frees, BasicBlock* scope, MDNode* type) {
  using Own = void (*)(GradientUtils*, Instruction*, bool, BasicBlock*, MDNode*);
  static const auto own = reinterpret_cast<Own>(
      dlsym(RTLD_NEXT, "_ZN13GradientUtils18ensureLookupCachedEPN4llvm11InstructionEbPNS0_10BasicBlockEPNS0_6MDNodeE"));
  if (!open_lookups.empty()) {
    Lookup& lookup = open_lookups.back();
    lookup.takes_another_load =
        isa<LoadInst>(lookup.value) && isa<LoadInst>(instruction) && lookup.value != instruction;
  }
  own(this, instruction, frees, scope, type);
}

// If an earlier loop has put the same elements on the tape, Enzyme reads those, but by the earlier loop's counter.
Value* GradientUtils::lookupM(Value* value, IRBuilder<>& builder, const ValueToValueMapTy& at_hand, bool may_recompute,
                              BasicBlock* scope) {
  using Own = Value* (*)(GradientUtils*, Value*, IRBuilder<>&, const ValueToValueMapTy&, bool, BasicBlock*);
  static const auto own =
      reinterpret_cast<Own>(dlsym(RTLD_NEXT,
                                  "_ZN13GradientUtils7lookupMEPN4llvm5ValueERNS0_9IRBuilderINS0_14ConstantFolderENS0_"
                                  "24IRBuilderDefaultInserterEEERKNS0_8ValueMapIPKS1_NS0_14WeakTrackingVHENS0_"
                                  "14ValueMapConfigISA_NS0_3sys10SmartMutexILb0EEEEEEEbPNS0_10BasicBlockE"));
  open_lookups.push_back({value, false});
  Value* found = own(this, value, builder, at_hand, may_recompute, scope);
  if (open_lookups.back().takes_another_load) {
    // Enzyme remembers its answer for as long as that exists.
    cast<Instruction>(found)->eraseFromParent();
    ensureLookupCached(cast<Instruction>(value), true, nullptr, nullptr);
    found = own(this, value, builder, at_hand, may_recompute, scope);
  }
  open_lookups.pop_back();
  return found;
}
