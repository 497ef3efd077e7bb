#include "constant_addresses.h"

namespace guard {
namespace {

bool may_point_to_variable(Value* constant) {
  if (auto* variable = dyn_cast<GlobalVariable>(constant)) return !variable->isConstant();
  auto* expression = dyn_cast<ConstantExpr>(constant);
  return expression && !expression->isCompare() && any_of(expression->operands(), may_point_to_variable);
}

bool is_more_than_offset(Value* constant) {
  auto* expression = dyn_cast<ConstantExpr>(constant);
  if (!expression) return false;
  if (!expression->isCast() && !isa<GEPOperator>(expression)) return true;
  return is_more_than_offset(expression->getOperand(0));
}

// Each global's address passes through a volatile variable, or the next pass would fold the instructions again.
Value* as_instructions(Value* constant, Instruction& before) {
  if (!may_point_to_variable(constant)) return constant;
  IRBuilder<> builder(&before), entry(&before.getFunction()->front().front());
  if (isa<GlobalVariable>(constant)) {
    Value* slot = entry.CreateAlloca(constant->getType());
    builder.CreateStore(constant, slot, true);
    return builder.CreateLoad(constant->getType(), slot, true);
  }
  Instruction* instruction = builder.Insert(cast<ConstantExpr>(constant)->getAsInstruction());
  for (Use& operand : instruction->operands()) operand.set(as_instructions(operand, *instruction));
  return instruction;
}

}  // namespace

void compute_addresses_at_run_time(Module& module) {
  std::vector<Use*> found;
  for (Function& function : module)
    for (Instruction& instruction : instructions(function))
      for (Use& operand : instruction.operands())
        if (is_more_than_offset(operand) && may_point_to_variable(operand)) found.push_back(&operand);
  for (Use* operand : found) {
    auto* user = cast<Instruction>(operand->getUser());
    if (auto* phi = dyn_cast<PHINode>(user)) {
      BasicBlock* from = phi->getIncomingBlock(*operand);
      phi->setIncomingValueForBlock(from, as_instructions(*operand, *from->getTerminator()));
    } else {
      operand->set(as_instructions(*operand, *user));
    }
  }
}

}  // namespace guard
