#include "indirect_calls.h"

#include <llvm/Transforms/Utils/CallPromotionUtils.h>

#include "messages.h"

namespace guard {
namespace {

// Lists the functions for which a call already has a branch.
constexpr StringLiteral kTried = "archstack.tried";

bool is_indirect(const CallBase& call) { return !callee_of(call) && !call.isInlineAsm(); }

bool has_branch_for(const CallBase& call, const Function& function) {
  const MDNode* tried = call.getMetadata(kTried);
  if (!tried) return false;
  for (const MDOperand& name : tried->operands())
    if (cast<MDString>(name)->getString() == function.getName()) return true;
  return false;
}

void add_branch(CallBase& call, Function& function) {
  std::vector<Metadata*> names{MDString::get(call.getContext(), function.getName())};
  if (const MDNode* tried = call.getMetadata(kTried)) names.insert(names.end(), tried->op_begin(), tried->op_end());
  promoteCallWithIfThenElse(call, &function).setMetadata(kTried, nullptr);
  call.setMetadata(kTried, MDNode::get(call.getContext(), names));
}

// Returns the place of a virtual function in its table, or -1 if the call cannot be told to be virtual.
int64_t virtual_slot(const CallBase& call) {
  const auto* function = dyn_cast<LoadInst>(call.getCalledOperand()->stripPointerCasts());
  if (!function || !call.arg_size()) return -1;
  const DataLayout& layout = call.getModule()->getDataLayout();
  int64_t offset = 0;
  const auto* table =
      dyn_cast<LoadInst>(GetPointerBaseWithConstantOffset(function->getPointerOperand(), offset, layout));
  const MDNode* type = table ? table->getMetadata(LLVMContext::MD_tbaa) : nullptr;
  return type && type->isTBAAVtableAccess() ? offset / layout.getPointerSize() : -1;
}

// A class's table has a part for each base. Its functions follow the class's offsets and its type information.
void add_virtual_functions(GlobalVariable& table, int64_t slot, SetVector<Function*>& found) {
  for (Use& part : table.getInitializer()->operands()) {
    int64_t place = 0;
    for (Use& entry : cast<Constant>(part)->operands())
      if (auto* function = dyn_cast<Function>(entry->stripPointerCastsAndAliases()); function && place++ == slot)
        found.insert(function);
  }
}

bool is_pointed_to(const Value& value) {
  for (const Use& use : value.uses()) {
    const auto* call = dyn_cast<CallBase>(use.getUser());
    if (isa<ConstantExpr, GlobalAlias>(use.getUser())) {
      if (is_pointed_to(*use.getUser())) return true;
    } else if (!call || (!call->isCallee(&use) && !parallel_region_of(*call) && !Request::is_request(*call))) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::vector<Function*> possible_callees(CallBase& call) {
  if (!is_indirect(call)) return {};
  SetVector<Function*> found;
  if (const int64_t slot = virtual_slot(call); slot >= 0) {
    for (GlobalVariable& table : call.getModule()->globals())
      if (table.getName().startswith("_ZTV") && table.hasInitializer()) add_virtual_functions(table, slot, found);
  } else {
    for (Function& function : *call.getModule())
      if (!function.isIntrinsic() && !function.isVarArg() && function.arg_size() == call.arg_size() &&
          is_pointed_to(function))
        found.insert(&function);
  }
  std::vector<Function*> fitting;
  for (Function* function : found)
    if (isLegalToPromote(call, function) && !function->getName().startswith("__cxa_")) fitting.push_back(function);
  return fitting;
}

bool make_calls_direct(DataFlow& flow) {
  // Nothing is changed before all is decided, since the flow describes the code as it is now.
  std::vector<std::pair<CallBase*, Function*>> branches;
  for (CallBase* call : flow.calls()) {
    if (!is_indirect(*call)) continue;
    const Facts pointer = flow.facts_of(call->getCalledOperand());
    SetVector<Function*> callees;
    bool comes_from_outside = false;
    for (const Target& target : pointer.targets) {
      if (auto* function = dyn_cast<Function>(target.memory->origin))
        callees.insert(function);
      else
        comes_from_outside |= target.memory->kind != Memory::kLocal && target.memory->cells.empty();
    }
    if (comes_from_outside)
      for (Function* guess : possible_callees(*call))
        if (callees.insert(guess) && !flow.functions().count(guess))
          for (Function* below : called_from(*guess))
            if (!flow.functions().count(below)) mark_as_guess(*below);
    for (Function* callee : callees)
      if (isLegalToPromote(*call, callee) && !has_branch_for(*call, *callee)) branches.emplace_back(call, callee);
  }
  for (auto [call, callee] : branches) add_branch(*call, *callee);
  return !branches.empty();
}

void settle_unknown_callees(DataFlow& flow) {
  for (CallBase* call : flow.calls()) {
    if (!is_indirect(*call)) continue;
    if (flow.receives_derivatives(*call))
      stop_at(*call, {"a pointer leads to a function whose code the compiler has not seen",
                      "Compile that function's file and this one with --config \"$ENZYME_LTO_CONFIG\""});
    mark_inactive(*call);
    if (call->getType()->isDoubleTy() || call->getType()->isFloatTy()) {
      const StringRef type = call->getType()->isDoubleTy() ? "{[-1]:Float@double}" : "{[-1]:Float@float}";
      call->addRetAttr(Attribute::get(call->getContext(), "enzyme_type", type));
    }
  }
}

}  // namespace guard
