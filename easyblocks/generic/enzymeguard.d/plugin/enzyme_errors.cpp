#include "enzyme_errors.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>

#include "child_process.h"
#include "enzyme_library.h"
#include "messages.h"

namespace guard {
namespace {

// A report may begin with the whole function.
std::string gist_of(StringRef text) {
  const size_t end_of_function = text.rfind("\n}\n");
  if (end_of_function != StringRef::npos) text = text.drop_front(end_of_function + 3);
  return text.trim().split('\n').first.take_front(200).str();
}

// Returns whether a constant pointer is known to lead to no real number, as that to a table of virtual functions.
bool leads_to_no_real(const Value* pointer) {
  const auto* variable = dyn_cast<GlobalVariable>(getUnderlyingObject(pointer));
  return variable && variable->isConstant() && !holds_real(variable->getValueType());
}

Problem problem_for(EnzymeError kind, const Instruction* at, StringRef text) {
  const auto* call = dyn_cast_or_null<CallBase>(at);
  const Function* callee = call ? callee_of(*call) : nullptr;
  if (kind == EnzymeError::kNoDerivative && callee && callee->isDeclaration()) {
    const std::string name = source_name(*callee);
    if (callee->getName().contains("MPI_"))
      return {name + " has no derivative with these arguments",
              "Reduce MPI_DOUBLE or MPI_FLOAT with MPI_SUM, or gather the values and combine them"};
    return {name + " has no derivative, and its code is not at hand",
            "Compile its source and this file with --config \"$ENZYME_LTO_CONFIG\", or give it a rule of your own"};
  }
  if (kind == EnzymeError::kNoDerivative && at && at->getType()->isIntOrIntVectorTy())
    return {"the bits of a real number are changed as an integer's",
            "Use arithmetic, or functions such as fabs and ldexp"};
  if (kind == EnzymeError::kNoType)
    return {"it cannot tell whether these bytes hold real numbers", "Copy or set them one by one, with their own type"};
  if (kind == EnzymeError::kConflictingTypes)
    return {"the same memory holds real numbers at one time and integers or pointers at another",
            "Give each its own variable, in place of a union, a cast or a reused buffer"};
  return {"it says \"" + gist_of(text) + "\"", "Write this in a plainer way, or give its function a rule of your own"};
}

LLVMValueRef handle_error(const char* text, LLVMValueRef place, EnzymeError kind, const void*, LLVMValueRef value,
                          LLVMBuilderRef builder) {
  if (kind == EnzymeError::kTypeTooDeep) return nullptr;
  if (kind == EnzymeError::kMixedActivity) {
    if (value && leads_to_no_real(unwrap(value))) return nullptr;
    end_child(Outcome::kMixedMemory, text);
  }
  errs() << text << "\n";
  const auto* at = dyn_cast_or_null<Instruction>(unwrap(place));
  const Problem problem = problem_for(kind, at, text);
  if (const auto* parameter = dyn_cast_or_null<Argument>(unwrap(place))) at = &parameter->getParent()->front().front();
  if (!at || !at->getParent()) end_child(Outcome::kCrashed, gist_of(text));
  if (kind != EnzymeError::kNoDerivative || !builder || !is_guess(*at->getFunction()))
    end_child(Outcome::kFailed, message_for(*at, problem));
  stop_here(*unwrap(builder), *at, problem);
  return nullptr;
}

// Enzyme reports its other errors, such as a wrong number of arguments, to the compiler.
struct EndOnError : DiagnosticHandler {
  std::unique_ptr<DiagnosticHandler> compilers;

  bool handleDiagnostics(const DiagnosticInfo& diagnostic) override {
    if (diagnostic.getSeverity() != DS_Error) return compilers->handleDiagnostics(diagnostic);
    if (const auto* unsupported = dyn_cast<DiagnosticInfoUnsupported>(&diagnostic))
      end_child(Outcome::kCrashed, gist_of(unsupported->getMessage().str()));
    end_child(Outcome::kCrashed, "");
  }
  bool isAnalysisRemarkEnabled(StringRef pass) const override { return compilers->isAnalysisRemarkEnabled(pass); }
  bool isPassedOptRemarkEnabled(StringRef pass) const override { return compilers->isPassedOptRemarkEnabled(pass); }
};

}  // namespace

void catch_enzyme_errors(LLVMContext& context) {
  CustomErrorHandler = handle_error;
  auto handler = std::make_unique<EndOnError>();
  handler->compilers = context.getDiagnosticHandler();
  context.setDiagnosticHandler(std::move(handler), true);
}

}  // namespace guard
