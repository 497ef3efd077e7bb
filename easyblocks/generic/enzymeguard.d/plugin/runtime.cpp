#include "runtime.h"

#include <dlfcn.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>

#include "child_process.h"

namespace guard {
namespace {

// Opens NAME.bc in the folder of this plugin. Its code holds nothing that depends on the CPU.
std::unique_ptr<Module> open_library(StringRef name, const Module& user) {
  Dl_info plugin;
  dladdr(reinterpret_cast<void*>(&open_library), &plugin);
  const std::string path = (sys::path::parent_path(plugin.dli_fname) + "/../share/enzyme/" + name + ".bc").str();
  auto file = MemoryBuffer::getFile(path);
  if (!file) end_child(Outcome::kRefused, path + " cannot be read. Build the module Enzyme again.");
  auto library = cantFail(getOwningLazyBitcodeModule(std::move(*file), user.getContext()));
  library->setTargetTriple(user.getTargetTriple());
  library->setDataLayout(user.getDataLayout());
  for (Function& function : *library)
    for (StringRef attribute : {"target-cpu", "target-features", "tune-cpu"}) function.removeFnAttr(attribute);
  return library;
}

void link_needed(std::unique_ptr<Module> library, Module& module) {
  cantFail(library->materializeMetadata());
  if (NamedMDNode* flags = library->getModuleFlagsMetadata()) flags->eraseFromParent();
  Linker::linkModules(module, std::move(library), Linker::LinkOnlyNeeded);
}

// Gives each product of products.h that has just been linked its rule.
void attach_rules(Module& module) {
  for (StringRef kind : {"cblas_d", "cblas_s", "d", "s"}) {
    Function* product = module.getFunction(("archstack_product_" + kind).str());
    if (!product || product->hasMetadata("enzyme_gradient")) continue;
    // Linking the parts comes back here, and must find this done.
    product->setMetadata("enzyme_gradient", MDTuple::get(module.getContext(), {}));
    for (StringRef part : {"derivative", "augment", "gradient"}) {
      Function* rule = runtime_function(module, "archstack_" + part + "_" + kind);
      product->setMetadata(("enzyme_" + part).str(), MDTuple::get(module.getContext(), {ValueAsMetadata::get(rule)}));
    }
  }
}

Value* converted(IRBuilder<>& builder, Value* value, Type* type) {
  if (value->getType()->isIntegerTy()) {
    if (type->isIntegerTy()) return builder.CreateSExtOrTrunc(value, type);
    return builder.CreateIntToPtr(value, type);
  }
  return builder.CreateBitOrPointerCast(value, type);
}

}  // namespace

Function* runtime_function(Module& module, const Twine& name) {
  if (Function* linked = module.getFunction(name.str())) return linked;
  if (auto support = open_library("support", module); Function* own = support->getFunction(name.str())) {
    Function* declared = Function::Create(own->getFunctionType(), GlobalValue::ExternalLinkage, name, module);
    mark_inactive(*declared);
    declared->setDoesNotThrow();
    // Otherwise Enzyme would save every value that is read before the call.
    if (name.str() != "archstack_fork") declared->setOnlyAccessesInaccessibleMemory();
    return declared;
  }
  auto routines = open_library("routines", module);
  const Function* routine = routines->getFunction(name.str());
  if (!routine) return nullptr;
  Function::Create(routine->getFunctionType(), GlobalValue::ExternalLinkage, name, module);
  link_needed(std::move(routines), module);
  attach_rules(module);
  return module.getFunction(name.str());
}

CallInst* call_runtime(IRBuilder<>& builder, const Twine& name, ArrayRef<Value*> arguments) {
  Function* function = runtime_function(*builder.GetInsertBlock()->getModule(), name);
  std::vector<Value*> passed;
  for (Argument& parameter : function->args())
    passed.push_back(converted(builder, arguments[parameter.getArgNo()], parameter.getType()));
  return builder.CreateCall(function, passed);
}

Value* text_constant(IRBuilder<>& builder, StringRef text) {
  GlobalVariable* variable = builder.CreateGlobalString(text);
  mark_inactive(*variable);
  return builder.CreatePointerCast(variable, builder.getInt8PtrTy());
}

void link_support(Module& module) {
  if (!is_for_gpu(module)) link_needed(open_library("support", module), module);
}

}  // namespace guard
