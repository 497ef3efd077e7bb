#include "arithmetic.h"

#include <llvm/Analysis/ConstantFolding.h>

namespace guard {
namespace {

// Returns the real type whose signs this mask clears, or null.
Type* type_cleared_by(Constant& mask, const DataLayout& layout) {
  const uint64_t bits = layout.getTypeSizeInBits(mask.getType());
  for (Type* real : {Type::getDoubleTy(mask.getContext()), Type::getFloatTy(mask.getContext())}) {
    const unsigned width = real->getPrimitiveSizeInBits();
    if (bits % width) continue;
    Type* lanes = FixedVectorType::get(Type::getIntNTy(mask.getContext(), width), bits / width);
    const Constant* each = ConstantFoldCastOperand(Instruction::BitCast, &mask, lanes, layout)->getSplatValue();
    if (const auto* number = dyn_cast_or_null<ConstantInt>(each); number && number->isMaxValue(true))
      return bits == width ? real : FixedVectorType::get(real, bits / width);
  }
  return nullptr;
}

}  // namespace

void add_instead_of_subtracting(Function& function) {
  for (Instruction& instruction : instructions(function))
    if (auto* update = dyn_cast<AtomicRMWInst>(&instruction); update && update->getOperation() == AtomicRMWInst::FSub) {
      update->setOperand(1, IRBuilder<>(update).CreateFNeg(update->getValOperand()));
      update->setOperation(AtomicRMWInst::FAdd);
    }
}

bool recognise_absolute_values(DataFlow& flow) {
  std::vector<std::pair<Instruction*, Type*>> found;
  for (Function* function : flow.functions())
    for (Instruction& instruction : instructions(function)) {
      auto* mask =
          instruction.getOpcode() == Instruction::And ? dyn_cast<Constant>(instruction.getOperand(1)) : nullptr;
      if (!mask || !flow.facts_of(instruction.getOperand(0)).is_active) continue;
      // A single integer may well be one.
      if (!mask->getType()->isVectorTy() && !isa<BitCastInst>(instruction.getOperand(0))) continue;
      if (Type* real = type_cleared_by(*mask, function->getParent()->getDataLayout()))
        found.emplace_back(&instruction, real);
    }
  for (auto [masking, real] : found) {
    IRBuilder<> builder(masking);
    Value* absolute =
        builder.CreateUnaryIntrinsic(Intrinsic::fabs, builder.CreateBitCast(masking->getOperand(0), real));
    masking->replaceAllUsesWith(builder.CreateBitCast(absolute, masking->getType()));
    masking->eraseFromParent();
  }
  return !found.empty();
}

bool prepare_for_unused_nans(DataFlow& flow) {
  bool may_give_nan = false;
  for (CallBase* call : flow.calls()) {
    const bool is_root = is_contained<StringRef>({"sqrt", "sqrtf"}, called_name(*call));
    if (!is_root && !is_contained<StringRef>({"log", "logf"}, called_name(*call))) continue;
    Value* number = call->getArgOperand(0);
    if (!isa<CallInst>(call) || !flow.facts_of(number).is_active || CannotBeOrderedLessThanZero(number, nullptr))
      continue;
    may_give_nan = true;
    if (!is_root) continue;
    // Enzyme's rule for the root divides by it, even with an adjoint of 0. Here the NaN comes from a product instead.
    IRBuilder<> builder(call);
    Type* type = call->getType();
    Value* is_negative = builder.CreateFCmpOLT(number, ConstantFP::get(type, 0));
    Value* factor = builder.CreateSelect(is_negative, ConstantFP::getNaN(type), ConstantFP::get(type, 1));
    Value* root = builder.CreateUnaryIntrinsic(Intrinsic::sqrt, builder.CreateUnaryIntrinsic(Intrinsic::fabs, number));
    replace_call(*call, builder.CreateFMul(root, factor));
  }
  return may_give_nan;
}

}  // namespace guard
