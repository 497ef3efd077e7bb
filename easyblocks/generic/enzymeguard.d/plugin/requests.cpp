#include "requests.h"

#include <llvm/Transforms/Utils/Cloning.h>

namespace guard {
namespace {

constexpr int kDeepestWrapper = 8;

// Looks through casts, and through the variables that -O0 leaves in memory.
Value* origin_of(Value* value) {
  value = value->stripPointerCastsAndAliases();
  auto* load = dyn_cast<LoadInst>(value);
  auto* variable = load ? dyn_cast<AllocaInst>(load->getPointerOperand()) : nullptr;
  if (!variable) return value;
  StoreInst* only_store = nullptr;
  for (User* user : variable->users()) {
    auto* store = dyn_cast<StoreInst>(user);
    if (store && store->getPointerOperand() == variable && !only_store)
      only_store = store;
    else if (!isa<LoadInst>(user))
      return value;
  }
  return only_store ? origin_of(only_store->getValueOperand()) : value;
}

// Returns the variable, such as enzyme_dup, whose value or address this is.
GlobalVariable* marker_of(Value* start) {
  GlobalVariable* marker = nullptr;
  SetVector<Value*> values;
  values.insert(start);
  for (size_t next = 0; next < values.size(); ++next) {
    Value* value = origin_of(values[next]);
    if (auto* phi = dyn_cast<PHINode>(value)) {
      values.insert(phi->op_begin(), phi->op_end());
      continue;
    }
    if (isa<LoadInst, CastInst>(value)) value = cast<Instruction>(value)->getOperand(0)->stripPointerCasts();
    auto* variable = dyn_cast<GlobalVariable>(value);
    if (!variable || !variable->getName().startswith("enzyme_") || (marker && marker != variable)) return nullptr;
    marker = variable;
  }
  return marker;
}

Value* read_marker(IRBuilder<>& builder, GlobalVariable& marker) {
  return builder.CreateLoad(marker.getValueType(), &marker);
}

// The markers that stand for themselves, and those that take a value, wherever they are in the list.
bool is_switch(StringRef marker) {
  return contains_any(marker, {"_return", "noret", "nofree", "runtime_activity", "strong_zero", "not_overwritten"});
}
bool takes_value(StringRef marker) { return contains_any(marker, {"_width", "_allocated", "_tape", "_byref"}); }

}  // namespace

bool Request::is_request(const Instruction& instruction) {
  const StringRef name = called_name(instruction);
  return name.contains("__enzyme_") &&
         contains_any(name, {"__enzyme_autodiff", "__enzyme_fwddiff", "__enzyme_fwdsplit", "__enzyme_augmentfwd",
                             "__enzyme_augmentsize", "__enzyme_reverse"}) &&
         callee_of(cast<CallBase>(instruction))->isDeclaration();
}

std::vector<Request> Request::all_in(Module& module) {
  std::vector<Request> requests;
  for (CallBase* call : calls_in(module))
    if (is_request(*call)) requests.emplace_back(*call);
  return requests;
}

bool Request::is_forward() const { return called_name(*call_).contains("__enzyme_fwddiff"); }

Use& Request::function_operand() const { return call_->getArgOperandUse(call_->hasStructRetAttr()); }

Function* Request::function() const { return dyn_cast<Function>(origin_of(function_operand())); }

std::vector<Request::Input> Request::inputs() const {
  std::vector<Input> inputs(function()->arg_size());
  const bool has_tangents = called_name(*call_).contains("__enzyme_fwd");
  unsigned parameter = function()->hasStructRetAttr(), width = 1;
  StringRef activity;
  for (unsigned next = function_operand().getOperandNo() + 1; next < call_->arg_size(); ++next) {
    if (parameter >= inputs.size()) break;
    Value* argument = call_->getArgOperand(next);
    if (const GlobalVariable* marker = marker_of(argument)) {
      const StringRef name = marker->getName();
      if (takes_value(name) && ++next < call_->arg_size() && name == "enzyme_width") {
        if (auto* count = dyn_cast<ConstantInt>(call_->getArgOperand(next))) width = count->getZExtValue();
      } else if (is_contained<StringRef>({"enzyme_const", "enzyme_out", "enzyme_dup", "enzyme_dupnoneed"}, name)) {
        activity = name;
      } else if (!takes_value(name) && !is_switch(name)) {
        break;
      }
      continue;
    }
    Type* type = function()->getArg(parameter)->getType();
    if (activity.empty() && (type->isPointerTy() || (has_tangents && holds_real(type)))) activity = "enzyme_dup";
    if (activity.empty()) activity = holds_real(type) ? "enzyme_out" : "enzyme_const";
    inputs[parameter++] = {argument, activity != "enzyme_const"};
    if (activity.startswith("enzyme_dup")) next += width;
    activity = "";
  }
  return inputs;
}

bool Request::has_marker(StringRef name) const {
  for (Value* argument : call_->args())
    if (const GlobalVariable* marker = marker_of(argument); marker && marker->getName() == name) return true;
  return false;
}

void Request::outline() {
  Function& caller = *call_->getFunction();
  function_operand().set(ConstantExpr::getPointerCast(function(), function_operand()->getType()));
  std::vector<Value*> passed;
  std::vector<Type*> types;
  for (Value* argument : call_->args())
    if (!isa<Constant>(argument) && !marker_of(argument)) {
      passed.push_back(argument);
      types.push_back(argument->getType());
    }
  Function* entry = Function::Create(FunctionType::get(call_->getType(), types, false), GlobalValue::ExternalLinkage,
                                     caller.getName() + ".derivative", caller.getParent());
  for (const Attribute& attribute : caller.getAttributes().getFnAttrs())
    if (attribute.isStringAttribute() && !attribute.getKindAsString().contains("enzyme") &&
        !attribute.getKindAsString().startswith("prev_"))
      entry->addFnAttr(attribute);

  IRBuilder<> inside(BasicBlock::Create(caller.getContext(), "", entry));
  std::vector<Value*> arguments;
  Argument* parameter = entry->arg_begin();
  for (Value* argument : call_->args()) {
    if (isa<Constant>(argument))
      arguments.push_back(argument);
    else if (GlobalVariable* marker = marker_of(argument))
      arguments.push_back(read_marker(inside, *marker));
    else
      arguments.push_back(parameter++);
  }
  CallInst* moved = inside.CreateCall(call_->getFunctionType(), call_->getCalledOperand(), arguments);
  moved->setAttributes(call_->getAttributes());
  inside.CreateRet(moved->getType()->isVoidTy() ? nullptr : moved);

  // A marker has no definition, so not even an unused read of it may stay.
  std::vector<WeakVH> old_arguments(call_->arg_begin(), call_->arg_end());
  replace_call(*call_, IRBuilder<>(call_).CreateCall(entry, passed));
  for (WeakVH& argument : old_arguments)
    if (auto* read = dyn_cast_or_null<LoadInst>(argument); read && read->use_empty() && marker_of(read))
      read->eraseFromParent();
  call_ = moved;
}

void Request::wrap_declared_function() {
  Function* declared = function();
  if (!declared->isDeclaration()) return;
  Function* wrapper = Function::Create(declared->getFunctionType(), GlobalValue::InternalLinkage,
                                       declared->getName() + ".called", declared->getParent());
  IRBuilder<> builder(BasicBlock::Create(call_->getContext(), "", wrapper));
  std::vector<Value*> arguments;
  for (Argument& parameter : wrapper->args()) arguments.push_back(&parameter);
  CallInst* call = builder.CreateCall(declared, arguments);
  builder.CreateRet(call->getType()->isVoidTy() ? nullptr : call);
  function_operand().set(ConstantExpr::getPointerCast(wrapper, function_operand()->getType()));
}

void Request::add_marker(StringRef name) {
  IRBuilder<> builder(call_);
  Module& module = *call_->getModule();
  if (!module.getNamedGlobal(name)) module.getOrInsertGlobal(name, builder.getInt32Ty());
  const AttributeList attributes = call_->getAttributes();
  std::vector<Value*> arguments;
  std::vector<AttributeSet> argument_attributes;
  for (Use& argument : call_->args()) {
    arguments.push_back(argument);
    argument_attributes.push_back(attributes.getParamAttrs(argument.getOperandNo()));
    if (&argument != &function_operand()) continue;
    arguments.push_back(read_marker(builder, *module.getNamedGlobal(name)));
    argument_attributes.emplace_back();
  }
  Function* longer = Function::Create(FunctionType::get(call_->getType(), true), GlobalValue::ExternalLinkage,
                                      called_name(*call_), module);
  CallInst* marked = builder.CreateCall(longer, arguments);
  marked->setAttributes(AttributeList::get(module.getContext(), {}, attributes.getRetAttrs(), argument_attributes));
  replace_call(*call_, marked);
  call_ = marked;
}

void resolve_functions(Module& module) {
  for (int depth = 0; depth < kDeepestWrapper; ++depth) {
    SetVector<Function*> wrappers;
    for (const Request& request : Request::all_in(module))
      if (!request.function()) wrappers.insert(request.call().getFunction());
    for (Function* wrapper : wrappers) {
      for (CallBase* call : calls_in(module))
        if (InlineFunctionInfo unused; call->getCalledFunction() == wrapper && call->getFunction() != wrapper)
          InlineFunction(*call, unused);
      if (wrapper->use_empty() && wrapper->isDiscardableIfUnused()) wrapper->eraseFromParent();
    }
    if (wrappers.empty()) return;
  }
}

}  // namespace guard
