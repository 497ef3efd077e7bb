#include "private_copy.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Linker/Linker.h>

#include "child_process.h"
#include "indirect_calls.h"

namespace guard {
namespace {

constexpr StringLiteral kAddress = ".address", kLocal = "archstack-local";

// Unlike deleteBody, this keeps the metadata that names the function's custom rules.
void drop_code(Function& function) {
  SmallVector<std::pair<unsigned, MDNode*>> attached;
  function.getAllMetadata(attached);
  function.deleteBody();
  // With this, Enzyme would give the function its earlier linkage back.
  function.removeFnAttr("prev_fixup");
  for (auto [kind, node] : attached)
    if (kind != LLVMContext::MD_dbg && kind != LLVMContext::MD_prof) function.setMetadata(kind, node);
}

// Lists such as that of the constructors stay the parent's business.
void drop_lists(Module& module) {
  for (GlobalVariable& variable : make_early_inc_range(module.globals()))
    if (variable.hasAppendingLinkage()) variable.eraseFromParent();
  for (NamedMDNode& list : make_early_inc_range(module.named_metadata()))
    if (list.getName() != "llvm.dbg.cu" && list.getName() != "llvm.module.flags") list.eraseFromParent();
  module.setModuleInlineAsm("");
}

void resolve_aliases(Module& module) {
  for (GlobalAlias& alias : make_early_inc_range(module.aliases())) {
    alias.replaceAllUsesWith(alias.getAliasee());
    alias.eraseFromParent();
  }
  for (GlobalIFunc& chosen : make_early_inc_range(module.ifuncs())) {
    Function* declared =
        Function::Create(cast<FunctionType>(chosen.getValueType()), GlobalValue::ExternalLinkage, "", module);
    declared->takeName(&chosen);
    chosen.replaceAllUsesWith(declared);
    chosen.eraseFromParent();
  }
}

// -O0 forbids all that would make the code plain enough for Enzyme. Only the derivative is optimised for that.
void allow_optimising(Function& function) {
  // The questions of the shim for MPI have to stay calls.
  if (!function.hasOptNone() || function.getName().startswith("archstack_")) return;
  function.removeFnAttr(Attribute::OptimizeNone);
  // Enzyme sets this on a function with a custom rule.
  if (!function.hasFnAttribute("prev_fixup") && !function.hasFnAttribute("enzyme_inactive"))
    function.removeFnAttr(Attribute::NoInline);
}

// Returns the operands that name a function in order to call it, and not for its address.
std::vector<Use*> calling_operands(Module& module) {
  std::vector<Use*> operands;
  for (CallBase* call : calls_in(module)) {
    if (callee_of(*call)) operands.push_back(&call->getCalledOperandUse());
    if (parallel_region_of(*call)) operands.push_back(&call->getArgOperandUse(2));
    if (Request::is_request(*call)) operands.push_back(&Request(*call).function_operand());
  }
  return operands;
}

void add_named(Value* value, SetVector<Value*>& found) {
  if (isa<Constant>(value) && !isa<ConstantData>(value)) found.insert(value);
}

SetVector<Function*> functions_among(const SetVector<Value*>& values) {
  SetVector<Function*> functions;
  for (Value* value : values)
    if (auto* function = dyn_cast<Function>(value)) functions.insert(function);
  return functions;
}

// Enzyme declares that every function returns. The optimiser would then drop each path that stops the program. What is
// known of a function's effects dates from before the guard added to it, and the parent works it out again.
void drop_promises(Function& function) {
  AttributeMask promises;
  for (Attribute::AttrKind kind : {Attribute::WillReturn, Attribute::MustProgress, Attribute::ReadNone,
                                   Attribute::ReadOnly, Attribute::WriteOnly, Attribute::Speculatable})
    promises.addAttribute(kind);
#if LLVM_VERSION_MAJOR < 16
  promises.addAttribute(Attribute::ArgMemOnly).addAttribute(Attribute::InaccessibleMemOnly);
  promises.addAttribute(Attribute::InaccessibleMemOrArgMemOnly);
#else
  promises.addAttribute(Attribute::Memory);
#endif
  function.removeFnAttrs(promises);
  // It also lets the optimiser assume that no derivative is NaN or infinite, which could turn one into any number.
  for (Instruction& instruction : instructions(function))
    if (isa<FPMathOperator>(instruction)) {
      instruction.setHasNoNaNs(false);
      instruction.setHasNoInfs(false);
    }
  for (CallBase* call : calls_in(function)) {
    const Function* callee = callee_of(*call);
    if (callee && !callee->isDeclaration()) call->removeFnAttrs(promises);
    if (!call->onlyReadsMemory()) call->removeFnAttr(Attribute::WillReturn);
  }
}

// Enzyme passes an undefined pointer for a buffer that only the root of a reduction uses. Since the function is
// declared to get no such thing, the optimiser would conclude that every rank is the root.
void define_pointers(Function& function) {
  for (Instruction& instruction : instructions(function))
    for (Use& operand : instruction.operands())
      if (isa<UndefValue>(operand) && operand->getType()->isPointerTy())
        operand.set(Constant::getNullValue(operand->getType()));
}

// Keeps only what describes the remaining functions. The parent would otherwise gain a copy of all its own.
void trim_debug_information(Module& module) {
  NamedMDNode* units = module.getNamedMetadata("llvm.dbg.cu");
  if (!units) return;
  for (DICompileUnit* unit : module.debug_compile_units()) {
    unit->replaceGlobalVariables(nullptr);
    unit->replaceImportedEntities(nullptr);
    unit->replaceRetainedTypes(nullptr);
    unit->replaceEnumTypes(nullptr);
    unit->replaceMacros(nullptr);
  }
  units->clearOperands();
  DebugInfoFinder used;
  used.processModule(module);
  for (DICompileUnit* unit : used.compile_units()) units->addOperand(unit);
}

// Removes what nothing uses, as long as that frees more.
void drop_unused(Module& module, ArrayRef<Function*> entries) {
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    std::vector<GlobalObject*> objects;
    for (GlobalObject& object : module.global_objects()) objects.push_back(&object);
    for (GlobalObject* object : objects) {
      object->removeDeadConstantUsers();
      if (!object->use_empty() || is_contained(entries, object)) continue;
      has_changed |= !object->isDeclaration();
      object->eraseFromParent();
    }
  }
}

}  // namespace

SharedNames::SharedNames(Module& module) {
  for (GlobalValue& value : module.global_values()) {
    if (!value.hasLocalLinkage()) continue;
    saved_.push_back({&value, value.getLinkage()});
    if (!value.hasName()) value.setName("unnamed");
    value.setLinkage(GlobalValue::ExternalLinkage);
    value.setVisibility(GlobalValue::HiddenVisibility);
    if (auto* variable = dyn_cast<GlobalVariable>(&value)) variable->addAttribute(kLocal);
  }
}

SharedNames::~SharedNames() {
  for (Saved& saved : saved_)
    if (saved.value) cast<GlobalValue>(saved.value->stripPointerCasts())->setLinkage(saved.linkage);
}

bool is_local_to_file(const GlobalVariable& variable) {
  return variable.hasLocalLinkage() || variable.hasAttribute(kLocal);
}

SetVector<Function*> reachable_from(Function& start) {
  SetVector<Value*> found;
  found.insert(&start);
  for (size_t next = 0; next < found.size(); ++next) {
    auto* function = dyn_cast<Function>(found[next]);
    if (!function) {
      for (Value* part : cast<User>(found[next])->operands()) add_named(part, found);
      continue;
    }
    for (Instruction& instruction : instructions(function)) {
      for (Value* operand : instruction.operands()) add_named(operand, found);
      if (auto* call = dyn_cast<CallBase>(&instruction))
        for (Function* callee : possible_callees(*call)) found.insert(callee);
    }
  }
  return functions_among(found);
}

PrivateCopy::PrivateCopy(Module& module, ArrayRef<Request> requests) : module_(module) {
  for (const Request& request : requests) entries_.push_back(request.call().getFunction());
  drop_lists(module);
  resolve_aliases(module);
  for (GlobalObject& object : module.global_objects()) {
    parents_names_.insert(object.getName());
    object.setComdat(nullptr);
    // Each stays as it is, whatever the passes find out about its uses here.
    if (!object.isDeclaration()) object.setLinkage(GlobalValue::ExternalLinkage);
  }
  SetVector<Function*> needed;
  for (Function* entry : entries_) needed.set_union(reachable_from(*entry));
  // Dropping the code that takes a function's address would hide that a pointer may lead to it.
  std::vector<Constant*> candidates;
  for (Function* function : needed)
    for (CallBase* call : calls_in(*function))
      for (Function* callee : possible_callees(*call))
        candidates.push_back(ConstantExpr::getPointerCast(callee, Type::getInt8PtrTy(module.getContext())));
  if (!candidates.empty()) {
    Constant* list = ConstantStruct::getAnon(candidates);
    new GlobalVariable(module, list->getType(), true, GlobalValue::ExternalLinkage, list, "archstack.candidates");
  }
  keep_only(needed);
  for (Function* function : needed) allow_optimising(*function);
  // A call of a function that is described to the debugger needs a line, and Enzyme gives some of its calls none.
  for (Function& function : module)
    if (function.isDeclaration()) function.setSubprogram(nullptr);
}

void PrivateCopy::keep_only(const SetVector<Function*>& needed) {
  for (Function& function : module_)
    if (!function.isDeclaration() && !needed.count(&function)) drop_code(function);
}

void PrivateCopy::keep_only_called_code(ArrayRef<Request> requests) {
  SetVector<Function*> needed(entries_.begin(), entries_.end());
  for (const Request& request : requests) needed.set_union(called_from(*request.function()));
  // The parent has the code of the user's rules, but not of the guard's.
  for (Function& function : module_)
    if (function.getName().startswith("archstack_")) needed.set_union(called_from(function));
  keep_only(needed);
  // Enzyme declares these itself, with another type.
  for (StringRef name : {"omp_get_thread_num", "omp_get_max_threads"})
    if (Function* declared = module_.getFunction(name); declared && declared->use_empty()) declared->eraseFromParent();
}

void PrivateCopy::separate_addresses(ArrayRef<Request> requests) {
  std::vector<std::pair<Use*, Function*>> calls;
  for (Use* operand : calling_operands(module_))
    calls.emplace_back(operand, cast<Function>((*operand)->stripPointerCasts()));
  SetVector<Value*> personalities;
  for (Function& function : module_)
    if (function.hasPersonalityFn()) personalities.insert(function.getPersonalityFn()->stripPointerCasts());
  for (Function& function : module_) {
    if (function.isIntrinsic() || function.use_empty() || personalities.count(&function)) continue;
    auto* address = new GlobalVariable(module_, Type::getInt8Ty(module_.getContext()), true,
                                       GlobalValue::ExternalLinkage, nullptr, function.getName() + kAddress);
    mark_inactive(*address);
    function.replaceNonMetadataUsesWith(ConstantExpr::getPointerCast(address, function.getType()));
    addresses_.emplace_back(address, function.getFunctionType());
    // Enzyme would apply its rule for the C library's function of that name, such as gamma or j0.
    if (!function.isDeclaration() && !function.getName().startswith("_") && !function.hasFnAttribute("enzyme_math"))
      function.setName(function.getName() + ".own");
  }
  for (auto [operand, function] : calls) operand->set(ConstantExpr::getPointerCast(function, (*operand)->getType()));
}

std::string PrivateCopy::finish() {
  for (Function& function : module_) {
    // Enzyme adds the first to libm's functions, and leaves the second, which contradicts it.
    if (function.hasFnAttribute(Attribute::ReadNone)) function.removeFnAttr(Attribute::WriteOnly);
    if (function.isDeclaration()) continue;
    drop_promises(function);
    define_pointers(function);
    if (is_contained(entries_, &function)) continue;
    function.setLinkage(GlobalValue::InternalLinkage);
    function.setName(function.getName() + ".copy");
  }
  for (GlobalVariable& variable : module_.globals()) {
    if (variable.isDeclaration()) continue;
    if (!parents_names_.count(variable.getName())) {
      variable.setLinkage(GlobalValue::InternalLinkage);
      continue;
    }
    variable.setInitializer(nullptr);
    variable.clearMetadata();
  }
  for (auto& [handle, type] : addresses_) {
    auto* address = cast_or_null<GlobalVariable>(handle);
    if (!address) continue;
    const StringRef name = address->getName().drop_back(kAddress.size());
    Constant* function = cast<Constant>(module_.getOrInsertFunction(name, type).getCallee());
    address->replaceAllUsesWith(ConstantExpr::getPointerCast(function, address->getType()));
  }
  drop_unused(module_, entries_);
  trim_debug_information(module_);
  std::string bitcode, faults;
  if (raw_string_ostream stream(faults); verifyModule(module_, &stream)) end_child(Outcome::kCrashed, faults);
  raw_string_ostream stream(bitcode);
  WriteBitcodeToFile(module_, stream);
  return stream.str();
}

void adopt_derivative(Module& module, StringRef bitcode) {
  Linker::linkModules(module, cantFail(parseBitcodeFile(MemoryBufferRef(bitcode, "derivative"), module.getContext())));
}

}  // namespace guard
