#include "allocations.h"

#include <llvm/Transforms/Utils/Local.h>

#include "enzyme_library.h"

namespace guard {
namespace {

constexpr uint64_t kAlignmentOfMalloc = 16, kPage = 4096;
constexpr char kKeep[] = "archstack_keep";

// Two pieces of outside memory may be one and the same.
bool may_overlap(const Facts& one, const Facts& other) {
  for (const Target& first : one.targets)
    for (const Target& second : other.targets)
      if (first.memory == second.memory ||
          (first.memory->kind != Memory::kLocal && second.memory->kind != Memory::kLocal))
        return true;
  return false;
}

void replace_by_copies(MemMoveInst& move, bool needs_temporary) {
  IRBuilder<> builder(&move);
  const auto copy = [&](Value* to, Value* from) {
    builder.CreateMemCpy(to, Align(1), from, Align(1), move.getLength())->copyMetadata(move);
  };
  if (needs_temporary) {
    Value* spare = call_malloc(builder, move.getLength());
    copy(spare, move.getRawSource());
    copy(move.getRawDest(), spare);
    call_free(builder, spare);
  } else {
    copy(move.getRawDest(), move.getRawSource());
  }
  move.eraseFromParent();
}

}  // namespace

uint64_t drop_alignments(Module& module) {
  uint64_t largest = kAlignmentOfMalloc;
  for (CallBase* call : calls_in(module)) {
    const StringRef name = called_name(*call);
    IRBuilder<> builder(call);
    const auto allocate = [&](unsigned alignment, unsigned size) {
      const auto* known = dyn_cast<ConstantInt>(call->getArgOperand(alignment));
      largest = std::max(largest, known ? known->getZExtValue() : kPage);
      return call_malloc(builder, call->getArgOperand(size));
    };
    // libstdc++ serves an aligned `new` from aligned_alloc, and an aligned `delete` with free.
    const bool is_aligned_operator = name.startswith("_Z") && name.endswith("St11align_val_t");
    if (name == "aligned_alloc" || name == "memalign") {
      replace_call(*call, allocate(0, 1));
    } else if (name == "posix_memalign") {
      builder.CreateStore(allocate(1, 2), call->getArgOperand(0));
      replace_call(*call);
    } else if (is_aligned_operator && name.startswith("_Zn")) {
      replace_call(*call, allocate(1, 0));
    } else if (is_aligned_operator && name.startswith("_Zd")) {
      call_free(builder, call->getArgOperand(0));
      replace_call(*call);
    }
  }
  return largest;
}

void restore_alignment(Module& module, uint64_t alignment) {
  for (CallBase* call : calls_in(module))
    if (const MDNode* variable = call->getMetadata("enzyme_fromstack"); variable && variable->getNumOperands())
      alignment = std::max(alignment, mdconst::extract<ConstantInt>(variable->getOperand(0))->getZExtValue());
  if (alignment == kAlignmentOfMalloc || is_for_gpu(module)) return;
  for (CallBase* call : calls_in(module)) {
    if (called_name(*call) != "malloc") continue;
    IRBuilder<> builder(call);
    const FunctionCallee allocate =
        module.getOrInsertFunction("memalign", call->getType(), builder.getInt64Ty(), builder.getInt64Ty());
    replace_call(*call, builder.CreateCall(allocate, {builder.getInt64(alignment), call->getArgOperand(0)}));
  }
}

void keep_for_reverse_pass(Function& function) {
  EnzymeRegisterDiffUseCallHandler(
      kKeep, [](LLVMValueRef, const void*, LLVMValueRef, uint8_t is_shadow, int, uint8_t* uses_default) -> uint8_t {
        *uses_default = false;
        return !is_shadow;
      });
  for (CallBase* call : calls_in(function)) {
    if (!callee_of(*call) || !allocates(*callee_of(*call))) continue;
    Instruction* made = call;
    if (auto* invoke = dyn_cast<InvokeInst>(call)) made = changeToCall(invoke);
    IRBuilder<> builder(made->getNextNode());
    FunctionCallee keep = function.getParent()->getOrInsertFunction(kKeep, builder.getVoidTy(), builder.getInt8PtrTy());
    auto& declared = cast<Function>(*keep.getCallee());
    mark_inactive(declared);
    declared.setOnlyAccessesInaccessibleMemory();
    declared.setDoesNotThrow();
    builder.CreateCall(keep, builder.CreatePointerCast(made, builder.getInt8PtrTy()));
  }
}

void release_kept_memory(Module& module) {
  for (CallBase* call : calls_in(module))
    if (called_name(*call) == kKeep) replace_call(*call);
}

void keep_stack(Function& function) {
  for (CallBase* call : calls_in(function))
    if (call->getIntrinsicID() == Intrinsic::stackrestore) replace_call(*call);
}

bool copy_through_temporaries(DataFlow& flow) {
  bool has_changed = false;
  for (CallBase* call : flow.calls())
    if (auto* move = dyn_cast<MemMoveInst>(call)) {
      replace_by_copies(*move, may_overlap(flow.facts_of(move->getRawDest()), flow.facts_of(move->getRawSource())));
      has_changed = true;
    }
  return has_changed;
}

}  // namespace guard
