// How derivatives and pointers pass through the functions whose code is not at hand.
#include "data_flow.h"
#include "mpi_calls.h"

namespace guard {
namespace {

constexpr Range kOnwards{0, Range::kFar}, kOneWord{0, 7};

bool leaves_numbers_alone(StringRef name) {
  return name == "free" || name.startswith("_Zd") || name.startswith("__kmpc_") || name.startswith("omp_") ||
         name.startswith("__cxa_") || name.startswith("_ZNSt7__cxx1112basic_string") ||
         name.contains("__enzyme_ignore_derivatives");
}

// The middle names are those of std::ostream's members, and the last those of std::istream's.
bool writes_text(StringRef name) { return contains_any(name, {"printf", "fwrite", "cvt", "to_chars", "_ZNSo"}); }
bool reads_text(StringRef name) {
  return name.startswith("strto") || contains_any(name, {"atof", "scanf", "fread", "from_chars", "_ZNSi"});
}

bool goes_to_terminal(const CallBase& call) {
  if (called_name(call) == "printf") return true;
  const Value* stream = call.arg_size() ? call.getArgOperand(0)->stripPointerCasts() : nullptr;
  while (stream && isa<LoadInst, CallBase>(stream) && cast<User>(stream)->getNumOperands())
    stream = cast<User>(stream)->getOperand(0)->stripPointerCasts();
  return stream && contains_any(stream->getName(), {"stdout", "stderr", "_ZSt4cout", "_ZSt4cerr", "_ZSt4clog"});
}

}  // namespace

Facts DataFlow::evaluate_intrinsic(Frame& frame, IntrinsicInst& call) {
  const auto argument = [&](unsigned number) { return get(frame, call.getArgOperand(number)); };
  Facts facts;
  switch (call.getIntrinsicID()) {
    case Intrinsic::memcpy:
    case Intrinsic::memmove: {
      const auto* length = dyn_cast<ConstantInt>(call.getArgOperand(2));
      memory_.copy(call, argument(0), argument(1), length ? Range{0, length->getSExtValue() - 1} : kOnwards);
      return facts;
    }
    case Intrinsic::masked_load:
    case Intrinsic::masked_gather:
      facts = memory_.read(call, argument(0), bytes_of(call.getType()), false);
      facts.absorb(argument(3));
      return facts;
    case Intrinsic::masked_store:
    case Intrinsic::masked_scatter:
      memory_.write(call, argument(1), bytes_of(call.getArgOperand(0)->getType()), argument(0));
      return facts;
    case Intrinsic::floor:
    case Intrinsic::ceil:
    case Intrinsic::trunc:
    case Intrinsic::round:
    case Intrinsic::rint:
    case Intrinsic::nearbyint:
      return facts;
    default:
      if (holds_real(call.getType())) return numbers_given(frame, call);
      if (call.getType()->isPointerTy())
        for (unsigned number = 0; number < call.arg_size(); ++number) facts.absorb(argument(number));
      return facts;
  }
}

// Returns what holds for the numbers among a call's arguments, and for those that its pointers lead to.
Facts DataFlow::numbers_given(Frame& frame, CallBase& call) {
  Facts numbers;
  SetVector<Memory*> reached;
  for (Value* argument : call.args()) {
    const Facts facts = get(frame, argument);
    numbers.absorb(facts.without_targets());
    for (const Target& target : facts.targets) reached.insert(target.memory);
  }
  for (size_t next = 0; next < reached.size(); ++next) {
    numbers.is_active |= reached[next]->kind == Memory::kShadowed;
    for (const Memory::Cell& cell : reached[next]->cells) {
      numbers.absorb(cell.facts.without_targets());
      for (const Target& target : cell.facts.targets) reached.insert(target.memory);
    }
  }
  return numbers;
}

Facts DataFlow::evaluate_external(Frame& frame, CallBase& call, Function& callee) {
  const StringRef name = callee.getName();
  const auto argument = [&](unsigned number) { return get(frame, call.getArgOperand(number)); };
  if (allocates(callee)) {
    const Facts made = allocation(frame, call, Memory::kLocal);
    if (name == "realloc") memory_.copy(call, made, argument(0), kOnwards);
    return made;
  }
  if (name == "__dynamic_cast") return argument(0).moved_by(Range());
  if (leaves_numbers_alone(name)) return {};
  if (name.startswith("MPI_") || name.startswith("PMPI_")) return evaluate_message(frame, call);
  if (writes_text(name) || reads_text(name)) return evaluate_text(frame, call);

  // libstdc++ links the nodes of its trees and lists, whose first three words these are.
  if (contains_any(name, {"_Rb_tree_", "_List_node_base"})) {
    Facts nodes;
    for (Value* node : call.args()) nodes.absorb(get(frame, node).only_targets());
    nodes.absorb(memory_.read(call, nodes, {0, 23}, true).only_targets());
    memory_.write(call, nodes, {0, 23}, nodes);
    return nodes;
  }

  // This one has a rule, or else is refused. Any output may depend on any input.
  const Facts numbers = numbers_given(frame, call);
  for (unsigned number = 0; number < call.arg_size(); ++number)
    for (const Target& target : argument(number).targets)
      if (target.memory->kind != Memory::kPassive && !call.onlyReadsMemory(number))
        memory_.write(call, {{target}}, kOnwards, numbers);
  if (!call.getType()->isPointerTy()) return holds_real(call.getType()) ? numbers : Facts();
  return allocation(frame, call, numbers.is_active ? Memory::kShadowed : Memory::kPassive);
}

Facts DataFlow::evaluate_message(Frame& frame, CallBase& call) {
  const MessageCall* message = message_call(call);
  if (!message || sends_integers(call, *message)) return {};
  const StringRef kind = message->peer == kAbsent ? StringRef(message->name) : "Send";
  Facts content;
  if (message->outgoing != kAbsent) {
    content = memory_.read(call, get(frame, call.getArgOperand(message->outgoing)), kOnwards, false).without_targets();
    memory_.loss.absorb(content);
    if (content.is_active) memory_.has_changed |= sent_with_derivatives_.insert(kind).second;
  }
  if (message->incoming == kAbsent) return {};
  for (const Target& target : get(frame, call.getArgOperand(message->incoming)).targets) {
    Facts received = content;
    // Another rank may make another call, or even be differentiating another function.
    if (target.memory->kind == Memory::kPassive)
      received.is_active |= message->outgoing == kAbsent && sent_with_derivatives_.count(kind);
    else
      received.is_active |= message->outgoing == kAbsent || sent_with_derivatives_.count(kind);
    memory_.write(call, {{target}}, kOnwards, received);
  }
  return {};
}

// Text travels through buffers and files in many ways, so any number that is read may be one that was written.
Facts DataFlow::evaluate_text(Frame& frame, CallBase& call) {
  const StringRef name = called_name(call);
  if (writes_text(name)) {
    bool is_active = name == "fwrite" && numbers_given(frame, call).is_active;
    for (Value* argument : call.args()) is_active |= holds_real(argument->getType()) && get(frame, argument).is_active;
    if (is_active && !prints_derivatives_ && !goes_to_terminal(call)) {
      prints_derivatives_ = &call;
      memory_.has_changed = true;
    }
    return {};
  }
  if (!prints_derivatives_) return {};
  const Facts lost{{}, false, false, &call};
  if (holds_real(call.getType())) return lost;
  for (Use& argument : call.args())
    if ((argument.getOperandNo() == 0) == name.contains("fread"))
      memory_.write(call, get(frame, argument), name.contains("fread") ? kOnwards : kOneWord, lost);
  return {};
}

}  // namespace guard
