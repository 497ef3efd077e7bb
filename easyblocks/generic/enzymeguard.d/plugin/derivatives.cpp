#include "derivatives.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>

#include "attempt.h"
#include "child_process.h"
#include "messages.h"
#include "private_copy.h"

namespace guard {
namespace {

cl::opt<bool> prints_failures("enzyme-print-failures", cl::desc("Print Enzyme's own report of each failed attempt"));

// The requests for one function and mode are served together, since the halves of a split one must fit each other.
struct Job {
  std::vector<Request> requests;
  std::string place;  // of the first request
};

struct Message : DiagnosticInfo {
  const Twine& text;

  Message(const Twine& text, DiagnosticSeverity severity) : DiagnosticInfo(DK_FirstPluginKind, severity), text(text) {}
  void print(DiagnosticPrinter& printer) const override { printer << text; }
};

void report(LLVMContext& context, const Twine& text, DiagnosticSeverity severity) {
  context.diagnose(Message(text, severity));
}

// Enzyme's own output speaks of LLVM's instructions, so only those see it who ask for it.
bool wants_enzymes_output() {
  for (const auto& option : cl::getRegisteredOptions())
    if (option.getKey().startswith("enzyme-print") && option.getValue()->getNumOccurrences()) return true;
  return false;
}

bool asks_for_threads(Function& function) {
  for (Function* below : reachable_from(function))
    if (below->getName() == "__kmpc_fork_call") return true;
  return false;
}

// Changes the strategy to one that may succeed where this one has failed, if any is left.
bool improve(Strategy& strategy, Outcome outcome, Function& function) {
  if (outcome == Outcome::kRefused) return false;
  if (outcome == Outcome::kMixedMemory && !strategy.checks_activity) return strategy.checks_activity = true;
  if (!strategy.inlines_everything) return strategy.inlines_everything = true;
  if (!strategy.saves_everything) return strategy.saves_everything = true;
  if (!strategy.uses_one_thread && asks_for_threads(function)) return strategy.uses_one_thread = true;
  return false;
}

std::string failure_message(const ChildResult& result, const Job& job) {
  const Function& function = *job.requests[0].function();
  if (function.isDeclaration())
    return job.place + ": the code of " + source_name(function) + " is not in this file. Compile its source and this " +
           "file with --config \"$ENZYME_LTO_CONFIG\".";
  if (result.outcome == Outcome::kRefused || result.outcome == Outcome::kFailed) return result.content;
  // A failed assertion prints its condition last.
  StringRef said = result.content;
  if (said.empty()) said = StringRef(result.printed).rsplit("Assertion ").second.trim();
  std::string message = result.last_place.empty() ? job.place : result.last_place;
  message += ": Enzyme failed on " + source_name(function);
  if (!said.empty()) message += ", and said: " + said.split('\n').first.take_front(200).str();
  return message +
         "\nCheck the arguments of the call, write this function in a plainer way, or give it a rule of your own.";
}

// On a derivative with thousands of branches, threading its jumps would take the optimiser many minutes.
void spare_the_optimiser(const Module& module) {
  constexpr size_t kMostBlocks = 2000;
  cl::Option* threshold = cl::getRegisteredOptions().lookup("jump-threading-threshold");
  for (const Function& function : module)
    if (function.size() > kMostBlocks && threshold && !threshold->getNumOccurrences())
      threshold->addOccurrence(0, threshold->ArgStr, "0");
}

void serve(Module& module, const Job& job, bool is_simplified, const Passes& passes) {
  const SharedNames shared(module);
  Strategy strategy{is_simplified};
  ChildResult result;
  std::string failure;
  do {
    result = run_in_child([&] { attempt(module, job.requests, strategy, passes); });
    if (wants_enzymes_output())
      errs() << result.printed << (result.outcome == Outcome::kDone ? "" : result.content + "\n");
    // The first attempt is closest to the code as it was written.
    if (failure.empty() && result.outcome != Outcome::kMixedMemory) failure = failure_message(result, job);
  } while (result.outcome != Outcome::kDone && improve(strategy, result.outcome, *job.requests[0].function()));

  std::vector<std::string> names;
  for (const Request& request : job.requests) {
    Function* entry = request.call().getFunction();
    names.push_back(entry->getName().str());
    entry->deleteBody();
  }
  if (result.outcome != Outcome::kDone)
    return report(module.getContext(), failure + "\nThe derivative was asked for at " + job.place + ".", DS_Error);
  for (const std::string& warning : result.warnings) report(module.getContext(), warning, DS_Warning);
  adopt_derivative(module, result.content);
  spare_the_optimiser(module);
  for (const std::string& name : names) {
    module.getFunction(name)->setLinkage(GlobalValue::InternalLinkage);
    module.getFunction(name)->addFnAttr(Attribute::AlwaysInline);
  }
}

// A derivative of a derivative needs the inner one's code.
bool waits_for_another(const Job& job) {
  for (Function* below : reachable_from(*job.requests[0].function()))
    for (CallBase* call : calls_in(*below))
      if (Request::is_request(*call) && Request(*call).function() != job.requests[0].function()) return true;
  return false;
}

std::vector<Job> jobs_in(Module& module) {
  MapVector<std::pair<Function*, int>, Job> jobs;
  for (Request& request : Request::all_in(module)) {
    Function* function = request.function();
    if (!function) {
      const Problem problem{"the function is known only at run time", "Name it in the call"};
      report(module.getContext(), message_for(request.call(), problem), DS_Error);
      replace_call(request.call());
      continue;
    }
    Job& job = jobs[{function, request.is_forward()}];
    if (job.place.empty()) job.place = place_of(request.call());
    request.outline();
    job.requests.push_back(request);
  }
  std::vector<Job> list;
  for (auto& entry : jobs) list.push_back(entry.second);
  return list;
}

}  // namespace

void make_derivatives(Module& module, bool is_simplified, const Passes& passes) {
  resolve_functions(module);
  std::vector<Job> jobs = jobs_in(module);
  while (!jobs.empty()) {
    auto next = find_if_not(jobs, waits_for_another);
    if (next == jobs.end()) next = jobs.begin();
    serve(module, *next, is_simplified, passes);
    jobs.erase(next);
  }
}

}  // namespace guard
