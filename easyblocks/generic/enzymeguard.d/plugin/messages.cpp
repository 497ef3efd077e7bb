#include "messages.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfoMetadata.h>

#include "child_process.h"
#include "runtime.h"

namespace guard {
namespace {

constexpr StringLiteral kGuess = "archstack-guess", kHost = "archstack-host";

bool is_in_library(const DILocation& location) {
  return contains_any(location.getFilename(),
                      {"/include/c++/", "/usr/include/", "/Eigen/src/", "/share/enzyme/", "/lib/clang/"});
}

// The optimiser drops the line of an instruction that it moves or merges. A neighbour's is then the best there is.
const DILocation* location_near(const Instruction& instruction) {
  for (const Instruction* next = &instruction; next; next = next->getNextNode())
    if (next->getDebugLoc() && next->getDebugLoc().getLine()) return next->getDebugLoc().get();
  for (const Instruction& other : instructions(instruction.getFunction()))
    if (other.getDebugLoc() && other.getDebugLoc().getLine()) return other.getDebugLoc().get();
  return nullptr;
}

}  // namespace

std::string source_name(const Value& value) {
  StringRef name = value.getName();
  name.consume_front("preprocess_");  // as Enzyme calls its working copies
  return demangle(name.split('.').first.str());
}

std::string place_of(const Instruction& instruction) {
  std::string function = source_name(*instruction.getFunction());
  if (const Attribute host = instruction.getFunction()->getFnAttribute(kHost); host.isValid())
    function = host.getValueAsString().str();
  const DILocation* location = location_near(instruction);
  if (!location) return "in " + function + " (compile with -g to see the line)";
  while (is_in_library(*location) && location->getInlinedAt()) location = location->getInlinedAt();
  const StringRef inlined = location->getScope()->getSubprogram()->getName();
  if (!inlined.empty() && !inlined.startswith(".")) function = inlined.str();
  return (location->getFilename() + ":" + Twine(location->getLine()) + ": in " + function).str();
}

std::string message_for(const Instruction& at, const Problem& problem) {
  return place_of(at) + ": Enzyme cannot differentiate this: " + problem.cause + ". " + problem.remedy + ".";
}

void refuse(Instruction& at, const Problem& problem) {
  if (!is_guess(*at.getFunction())) end_child(Outcome::kRefused, message_for(at, problem));
  stop_at(at, problem);
}

void stop_at(Instruction& at, const Problem& problem) {
  IRBuilder<> builder(&at);
  stop_here(builder, at, problem);
}

void stop_here(IRBuilder<>& builder, const Instruction& at, const Problem& problem) {
  if (is_for_gpu(*at.getModule()))
    builder.CreateIntrinsic(Intrinsic::trap, {}, {});
  else
    call_runtime(builder, "archstack_stop", {text_constant(builder, message_for(at, problem))});
}

void name_after_host(Function& region, const Function& host) { region.addFnAttr(kHost, source_name(host)); }

void mark_as_guess(Function& function) { function.addFnAttr(kGuess); }

bool is_guess(const Function& function) { return function.hasFnAttribute(kGuess); }

}  // namespace guard
