#include "ir.h"

#include <llvm/Transforms/Utils/Local.h>

namespace guard {

Function* callee_of(const CallBase& call) {
  return dyn_cast<Function>(call.getCalledOperand()->stripPointerCastsAndAliases());
}

StringRef called_name(const Instruction& instruction) {
  const auto* call = dyn_cast<CallBase>(&instruction);
  const Function* callee = call ? callee_of(*call) : nullptr;
  return callee ? callee->getName() : "";
}

Function* parallel_region_of(const CallBase& call) {
  if (called_name(call) != "__kmpc_fork_call") return nullptr;
  return dyn_cast<Function>(call.getArgOperand(2)->stripPointerCasts());
}

std::vector<CallBase*> calls_in(Function& function) {
  std::vector<CallBase*> calls;
  for (Instruction& instruction : instructions(function))
    if (auto* call = dyn_cast<CallBase>(&instruction)) calls.push_back(call);
  return calls;
}

std::vector<CallBase*> calls_in(Module& module) {
  std::vector<CallBase*> calls;
  for (Function& function : module) append_range(calls, calls_in(function));
  return calls;
}

SetVector<Function*> called_from(Function& start) {
  SetVector<Function*> found;
  found.insert(&start);
  for (size_t next = 0; next < found.size(); ++next)
    for (CallBase* call : calls_in(*found[next]))
      for (Function* callee : {callee_of(*call), parallel_region_of(*call)})
        if (callee) found.insert(callee);
  return found;
}

Instruction* find_below(Function& function, function_ref<bool(Instruction&)> fits) {
  for (Function* below : called_from(function))
    for (Instruction& instruction : instructions(below))
      if (fits(instruction)) return &instruction;
  return nullptr;
}

bool has_custom_rule(const Function& function) {
  return function.hasMetadata("enzyme_gradient") || function.hasMetadata("enzyme_derivative");
}

void replace_call(CallBase& call, Value* result) {
  Instruction* plain = &call;
  if (auto* invoke = dyn_cast<InvokeInst>(&call)) plain = changeToCall(invoke);
  if (!plain->use_empty()) plain->replaceAllUsesWith(result ? result : Constant::getNullValue(plain->getType()));
  plain->eraseFromParent();
}

bool allocates(const Function& function) {
  const StringRef name = function.getName();
  return function.hasFnAttribute("enzyme_allocator") || name.startswith("_Znw") || name.startswith("_Zna") ||
         is_contained<StringRef>({"malloc", "calloc", "realloc", "__cxa_allocate_exception"}, name);
}

CallInst* call_malloc(IRBuilder<>& builder, Value* size) {
  Module& module = *builder.GetInsertBlock()->getModule();
  const FunctionCallee allocate = module.getOrInsertFunction("malloc", builder.getInt8PtrTy(), builder.getInt64Ty());
  return builder.CreateCall(allocate, builder.CreateZExt(size, builder.getInt64Ty()));
}

void call_free(IRBuilder<>& builder, Value* memory) {
  Module& module = *builder.GetInsertBlock()->getModule();
  builder.CreateCall(module.getOrInsertFunction("free", builder.getVoidTy(), builder.getInt8PtrTy()), memory);
}

bool holds_real(Type* type) {
  return type->isFloatingPointTy() || (!type->isPointerTy() && any_of(type->subtypes(), holds_real));
}

bool holds_pointer(Type* type) { return type->isPointerTy() || any_of(type->subtypes(), holds_pointer); }

StringRef accessed_type_name(const Instruction& access) {
  const MDNode* tag = access.getMetadata(LLVMContext::MD_tbaa);
  const auto* type = tag ? dyn_cast<MDNode>(tag->getOperand(1)) : nullptr;
  const auto* name = type ? dyn_cast<MDString>(type->getOperand(0)) : nullptr;
  return name && name->getString() != "omnipotent char" ? name->getString() : "";
}

bool are_different_members(const MDNode* one, const MDNode* other) {
  // A tag holds the struct, the member's type and its offset.
  if (!one || !other || one->getNumOperands() < 3 || other->getNumOperands() < 3) return false;
  return one->getOperand(0) == other->getOperand(0) && one->getOperand(2) != other->getOperand(2);
}

bool contains_any(StringRef text, ArrayRef<StringRef> parts) {
  for (StringRef part : parts)
    if (text.contains(part)) return true;
  return false;
}

bool is_for_gpu(const Module& module) {
  const Triple target(module.getTargetTriple());
  return target.isNVPTX() || target.isAMDGPU();
}

void mark_inactive(Function& function) {
  function.addFnAttr("enzyme_inactive");
  function.addFnAttr("enzyme_no_escaping_allocation");
  function.addFnAttr(Attribute::NoFree);
}

void mark_inactive(CallBase& call) {
  for (StringRef name : {"enzyme_inactive", "enzyme_no_escaping_allocation"})
    call.addFnAttr(Attribute::get(call.getContext(), name));
  call.addFnAttr(Attribute::NoFree);
}

void mark_inactive(GlobalVariable& variable) {
  variable.setMetadata("enzyme_inactive", MDNode::get(variable.getContext(), {}));
}

}  // namespace guard
