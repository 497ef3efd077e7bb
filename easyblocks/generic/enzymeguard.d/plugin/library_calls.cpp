#include "library_calls.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Support/Regex.h>

#include "messages.h"
#include "private_copy.h"
#include "runtime.h"

namespace guard {
namespace {

// Enzyme's rules for these are wrong for some arguments, such as a scalar with a derivative or a matrix in rows.
// That for potrf is left to it.
bool is_linear_algebra(StringRef name) {
  static const Regex pattern(
      "^(cblas_|cublas)?[sdczSDCZ](asum|axpy|copy|dot|gemm|gemv|ger|lacpy|lascl|nrm2|potrs|scal|spmv|spr2|symm|"
      "symv|syr2|syr2k|syrk|trmm|trmv|trsm|trtrs)(_|64_|_64_|_v2|_64|_v2_64)?$");
  return pattern.match(name);
}

// A Fortran routine may be passed the lengths of its strings as well.
bool fits(const CallBase& call, const Function& routine) {
  if (call.arg_size() < routine.arg_size()) return false;
  if (call.getType() != routine.getReturnType() && !call.use_empty()) return false;
  for (const Argument& parameter : routine.args()) {
    Type *passed = call.getArgOperand(parameter.getArgNo())->getType(), *wanted = parameter.getType();
    if (passed != wanted && !(passed->isPointerTy() && wanted->isPointerTy())) return false;
  }
  return true;
}

// Returns whether this begins a `catch` after which the function goes on.
bool handles_exception(CallBase& call) {
  if (called_name(call) != "__cxa_begin_catch") return false;
  for (BasicBlock* block : depth_first(call.getParent()))
    if (isa<ReturnInst>(block->getTerminator())) return true;
  return false;
}

// Enzyme has its own handling of these, or can tell from the arguments alone.
bool is_enzymes_to_judge(const CallBase& call) {
  const StringRef name = called_name(call);
  if (name == "free" || name.startswith("_Zd") || contains_any(name, {"MPI_", "__kmpc_", "__enzyme_"})) return true;
  return call.getType()->isPointerTy() || (holds_real(call.getType()) && callee_of(call)->willReturn());
}

}  // namespace

bool substitute_routines(DataFlow& flow) {
  std::vector<CallBase*> active;
  for (CallBase* call : flow.calls()) {
    const Function* callee = callee_of(*call);
    if (!callee || !callee->isDeclaration() || callee->isIntrinsic() || has_custom_rule(*callee)) continue;
    if (is_for_gpu(*call->getModule()) || callee->hasFnAttribute("enzyme_inactive")) continue;
    if (flow.receives_derivatives(*call)) active.push_back(call);
  }
  bool has_changed = false;
  StringMap<Function*> routines;
  for (CallBase* call : active) {
    const std::string name = "archstack_own_" + called_name(*call).str();
    if (!routines.count(name)) routines[name] = runtime_function(*call->getModule(), name);
    if (!routines[name] || !fits(*call, *routines[name])) continue;
    IRBuilder<> builder(call);
    replace_call(*call, call_runtime(builder, name, std::vector<Value*>(call->arg_begin(), call->arg_end())));
    has_changed = true;
  }
  return has_changed;
}

void refuse_unfollowable_calls(DataFlow& flow) {
  const bool has_handlers = any_of(flow.calls(), [](CallBase* call) { return handles_exception(*call); });
  for (CallBase* call : flow.calls()) {
    Function* callee = callee_of(*call);
    const StringRef name = called_name(*call);
    if (call->isInlineAsm() && !is_for_gpu(*call->getModule()) && holds_real(call->getType()) &&
        flow.receives_derivatives(*call))
      refuse(*call, {"assembly has no derivative", "Write it in C, or give its function a rule of your own"});
    if (callee && callee->isVarArg() && flow.functions().count(callee) && flow.receives_derivatives(*call))
      refuse(*call,
             {source_name(*callee) + " takes a varying number of arguments", "Pass an array, or use a template"});
    if (contains_any(name, {"setjmp", "longjmp", "pthread_create", "_M_start_thread"}))
      refuse(*call, {source_name(*callee) + " moves the work to where derivatives cannot follow",
                     "Use plain calls and loops, or OpenMP"});
    if (has_handlers && (name == "__cxa_throw" || name.contains("__throw_")))
      stop_at(*call, {"an exception is thrown, and a derivative cannot catch it", "Return an error code"});
  }
}

void settle_external_calls(DataFlow& flow) {
  // Code in another file can read such a global with no argument that shows it.
  bool exposes_derivatives = false;
  for (auto [global, memory] : flow.memory().globals())
    if (memory->kind == Memory::kGlobal && memory->leads_to_derivatives())
      exposes_derivatives |= !is_local_to_file(cast<GlobalVariable>(*global));
  for (CallBase* call : flow.calls()) {
    const Function* callee = callee_of(*call);
    if (!callee || !callee->isDeclaration() || callee->isIntrinsic() || has_custom_rule(*callee)) continue;
    const StringRef name = callee->getName();
    if (flow.receives_derivatives(*call)) {
      if (is_linear_algebra(name))
        refuse(*call, {"the rule for " + name.str() + " is not reliable",
                       "Write its loops out, or give it a rule of your own"});
    } else if (!exposes_derivatives && !is_enzymes_to_judge(*call)) {
      mark_inactive(*call);
    }
  }
}

}  // namespace guard
