#include "mpi_calls.h"

#include <llvm/Transforms/Utils/Local.h>

#include "byte_types.h"
#include "messages.h"
#include "runtime.h"

namespace guard {
namespace {

constexpr MessageCall kMessageCalls[] = {
    {"Send", 0, kAbsent, 2, 3},  {"Ssend", 0, kAbsent, 2, 3},
    {"Bsend", 0, kAbsent, 2, 3}, {"Isend", 0, kAbsent, 2, 3, 6},
    {"Recv", kAbsent, 0, 2, 3},  {"Irecv", kAbsent, 0, 2, 3, 6},
    {"Bcast", 0, 0, 2},          {"Reduce", 0, 1, 3},
    {"Allreduce", 0, 1, 3},      {"Gather", 0, 3, 2},
    {"Scatter", 0, 3, 5},        {"Allgather", 0, 3, 5},
};

constexpr char kKnownCalls[] = "Use MPI_Send, MPI_Recv, MPI_Bcast, MPI_Allgather or MPI_Allreduce";

// MPICH's handles are numbers, whose highest byte gives their kind.
constexpr uint64_t kMpichFloat = 0x4c00040a, kMpichDouble = 0x4c00080b;
constexpr uint64_t kMpichIntegers[] = {0x4c000405, 0x4c000406, 0x4c000807, 0x4c000808, 0x4c000809};

StringRef short_name(const CallBase& call) {
  StringRef name = called_name(call);
  name.consume_front("P");
  return name.consume_front("MPI_") ? name : "";
}

// Open MPI's constants are addresses of variables, and MPItrampoline's are their values.
std::string constant_name(const Value* handle) {
  if (const auto* load = dyn_cast<LoadInst>(handle)) handle = load->getPointerOperand();
  const auto* variable = dyn_cast<GlobalVariable>(handle->stripPointerCasts());
  const std::string name = variable ? variable->getName().lower() : "";
  return variable && variable->isDeclaration() && StringRef(name).contains("mpi") ? name : "";
}

// Returns the size of MPI_DOUBLE or MPI_FLOAT if the datatype is one of those constants, and otherwise 0.
int real_size(const Value* type) {
  const auto* number = dyn_cast<ConstantInt>(type);
  const std::string name = constant_name(type);
  if (number ? number->equalsInt(kMpichDouble) : StringRef(name).endswith("mpi_double")) return 8;
  if (number ? number->equalsInt(kMpichFloat) : StringRef(name).endswith("mpi_float")) return 4;
  return 0;
}

// For the adjoints of Bcast and Allgather, Enzyme defines a sum of its own in a variable of this name, and then uses it
// before it is set. If the variable exists, Enzyme takes it as it is.
void provide_sums(const Request& request) {
  IRBuilder<> builder(&request.call());
  for (auto [name, size] : {std::pair{"__enzyme_mpi_sumFloat@double", 8}, {"__enzyme_mpi_sumFloat@float", 4}}) {
    auto* sum = cast<GlobalVariable>(request.call().getModule()->getOrInsertGlobal(name, builder.getInt8PtrTy()));
    sum->setInitializer(Constant::getNullValue(builder.getInt8PtrTy()));
    builder.CreateStore(call_runtime(builder, "archstack_sum_of_reals", {builder.getInt32(size)}), sum);
  }
}

// The adjoint of one is the other, and Enzyme expects to find both declared.
void declare_counterpart(Module& module, const CallBase& call) {
  const std::string prefix = called_name(call).drop_back(4).str();
  for (StringRef ending : {"send", "recv"})
    module.getOrInsertFunction(prefix + ending.str(), callee_of(call)->getFunctionType());
}

void check(CallBase& call, StringRef name, std::vector<Value*> arguments, const Problem& problem) {
  IRBuilder<> builder(&call);
  arguments.push_back(text_constant(builder, message_for(call, problem)));
  call_runtime(builder, name, arguments);
}

void check_datatype(CallBase& call, Value* type, bool is_summed) {
  if (real_size(type)) return;
  check(call, "archstack_require_contiguous", {type},
        {"the datatype of this message has gaps or changes the order", "Copy the values into one buffer"});
  if (is_summed)
    check(call, "archstack_require_real_type", {type},
          {"values with derivatives are broadcast, gathered or summed as bytes or as a derived type",
           "Send them as MPI_DOUBLE or MPI_FLOAT"});
}

void check_point_to_point(CallBase& call, const MessageCall& message) {
  Value *count = call.getArgOperand(1), *peer = call.getArgOperand(message.peer);
  Value *tag = call.getArgOperand(message.peer + 1), *communicator = call.getArgOperand(message.peer + 2);
  check(call, "archstack_require_known_peer", {count, peer, tag},
        {"the peer or the tag of this message is a wildcard or MPI_PROC_NULL",
         "Name both, or use MPI_Recv with the flag --config \"$ENZYME_CONFIG\""});
  IRBuilder<> builder(&call);
  Value* request = builder.getInt64(0);
  if (message.request != kAbsent) request = call.getArgOperand(message.request);
  check(call, "archstack_note_message", {request, builder.getInt32(message.incoming), count, peer, tag, communicator},
        {"two messages with the same peer and tag end in another order than they began",
         "Give them different tags, or wait for them in the order of their start"});
}

void check_buffers(CallBase& call, const MessageCall& message) {
  const Problem in_place{"MPI_IN_PLACE stands for a buffer", "Pass a second buffer"};
  const int size = real_size(call.getArgOperand(message.type));
  const std::string type = std::string("{[-1]:Pointer, [-1,0]:Float@") + (size == 8 ? "double}" : "float}");
  for (int number : {message.outgoing, message.incoming}) {
    Value* buffer = number == kAbsent ? nullptr : call.getArgOperand(number);
    if (!buffer || isa<ConstantData>(buffer)) continue;
    if (isa<Constant>(buffer) && Operator::getOpcode(buffer) == Instruction::IntToPtr) refuse(call, in_place);
    if (message.incoming > 0) check(call, "archstack_require_buffer", {buffer}, in_place);
    if (size) call.addParamAttr(number, Attribute::get(call.getContext(), "enzyme_type", type));
  }
}

void check_reverse(CallBase& call, const MessageCall& message) {
  const bool is_summed = is_contained<StringRef>({"Bcast", "Allgather", "Reduce", "Allreduce"}, message.name);
  check_datatype(call, call.getArgOperand(message.type), is_summed);
  if (message.outgoing == 0 && message.incoming == 3)
    check_datatype(call, call.getArgOperand(message.type == 2 ? 5 : 2), false);
  if (message.request != kAbsent) declare_counterpart(*call.getModule(), call);
  if (message.peer != kAbsent) check_point_to_point(call, message);
}

bool lacks_shadow(const Memory& memory) {
  return memory.kind == Memory::kPassive || memory.kind == Memory::kIgnored ||
         (memory.kind == Memory::kGlobal && !memory.leads_to_derivatives());
}

bool may_lack_shadow(Value* buffer, DataFlow& flow) {
  for (const Target& target : flow.facts_of(buffer).targets)
    if (lacks_shadow(*target.memory)) return true;
  return false;
}

void mark_active(Instruction& instruction) {
  instruction.setMetadata("enzyme_active", MDNode::get(instruction.getContext(), {}));
}

void send_from_copy(CallBase& call, const MessageCall& message) {
  IRBuilder<> builder(&call);
  const int size = real_size(call.getArgOperand(message.type));
  Value* count = builder.CreateSExt(call.getArgOperand(message.incoming == 1 ? 2 : 1), builder.getInt64Ty());
  Value* bytes = builder.CreateMul(count, builder.getInt64(size));
  CallInst* copy = call_malloc(builder, bytes);
  mark_active(*copy);
  label(cast<MemIntrinsic>(*builder.CreateMemCpy(copy, Align(1), call.getArgOperand(0), Align(1), bytes)),
        size == 8 ? builder.getDoubleTy() : builder.getFloatTy());
  call.setArgOperand(0, copy);
  Instruction* sent = &call;
  if (auto* invoke = dyn_cast<InvokeInst>(&call)) sent = changeToCall(invoke);
  mark_active(*sent);
  builder.SetInsertPoint(sent->getNextNode());
  call_free(builder, copy);
}

std::vector<Value*> buffers_of(CallBase& call) {
  std::vector<Value*> buffers;
  for (int number : {message_call(call)->outgoing, message_call(call)->incoming})
    if (number != kAbsent) buffers.push_back(call.getArgOperand(number));
  return buffers;
}

// `messages` are calls that may be the two ends of one message. Returns those that have to send a copy.
std::vector<CallBase*> pair(ArrayRef<CallBase*> messages, DataFlow& flow) {
  const auto receives_constants = [&](CallBase* call) {
    const int incoming = message_call(*call)->incoming;
    return incoming != kAbsent && may_lack_shadow(call->getArgOperand(incoming), flow);
  };
  if (none_of(messages, [&](CallBase* call) { return flow.receives_derivatives(*call); })) return {};
  // A program that receives constants into constant memory is taken to send them from there.
  const bool keeps_constants = message_call(*messages[0])->peer != kAbsent && any_of(messages, receives_constants);
  std::vector<CallBase*> from_constants;
  for (CallBase* call : messages) {
    const bool sends_constants =
        message_call(*call)->outgoing != kAbsent && may_lack_shadow(call->getArgOperand(0), flow);
    if (receives_constants(call) || (sends_constants && keeps_constants)) continue;
    for (Value* buffer : buffers_of(*call))
      for (const Target& target : flow.facts_of(buffer).targets)
        if (auto* maker = dyn_cast<Instruction>(target.memory->origin); maker && target.memory->kind == Memory::kLocal)
          mark_active(*maker);
    if (sends_constants)
      from_constants.push_back(call);
    else
      mark_active(*call);
  }
  return from_constants;
}

// MPI_Wait has nothing to do with derivatives if its request cannot be one of theirs.
bool may_wait_for(CallBase& wait, ArrayRef<CallBase*> messages, DataFlow& flow) {
  Value* requests = wait.getArgOperand(short_name(wait) == "Waitall");
  for (CallBase* call : messages)
    if (const int request = message_call(*call)->request; request != kAbsent)
      for (const Target& started : flow.facts_of(call->getArgOperand(request)).targets)
        for (const Target& awaited : flow.facts_of(requests).targets)
          if (started.memory == awaited.memory) return true;
  return false;
}

// Enzyme adds up the adjoint of a message as if all of it had the type of its first bytes.
void refuse_structs(CallBase& call, DataFlow& flow) {
  if (real_size(call.getArgOperand(message_call(call)->type))) return;
  const SetVector<Type*> types = types_used_in(buffers_of(call), flow);
  if (types.size() > 1 && any_of(types, holds_real))
    refuse(call, {"this message holds real numbers together with other data",
                  "Send the real numbers as MPI_DOUBLE by themselves"});
}

// Decides on one of MPI's calls that is neither a message that Enzyme knows, nor a wait.
void settle_other(CallBase& call, bool has_requests, DataFlow& flow) {
  const StringRef name = short_name(call);
  if (has_requests && (name.startswith("Test") || name.startswith("Wait") || name == "Request_free"))
    refuse(call, {"MPI_" + name.str() + " does not complete the message of the derivatives", "Use MPI_Wait"});
  if (name == "Barrier" || name == "Abort") return;
  if (!contains_any(name, {"robe", "Get_", "Type_", "Comm_", "Cart_", "Error_", "Test", "Wait"}) &&
      flow.receives_derivatives(call))
    refuse(call, {"MPI_" + name.str() + " has no derivative", kKnownCalls});
  if (name != "Comm_rank" && name != "Comm_size") mark_inactive(call);
}

}  // namespace

// Enzyme decides for each end of a message by itself whether a second message carries derivatives. If one end said no,
// as for a boundary value, the other would take the next message for that. So all say yes, or else none can.
bool pair_messages(DataFlow& flow) {
  MapVector<StringRef, std::vector<CallBase*>> groups;
  for (CallBase* call : flow.calls())
    if (const MessageCall* message = message_call(*call); message && real_size(call->getArgOperand(message->type)))
      groups[message->peer == kAbsent ? StringRef(message->name) : "Send"].push_back(call);
  std::vector<CallBase*> from_constants;
  for (const auto& group : groups) append_range(from_constants, pair(group.second, flow));
  for (CallBase* call : from_constants) {
    const MessageCall& message = *message_call(*call);
    if (message.request == kAbsent && message.name != "Scatter")
      send_from_copy(*call, message);
    else
      refuse(*call,
             {"this sends constants, while the receiver expects derivatives too", "Send a copy in a local buffer"});
  }
  return !from_constants.empty();
}

const MessageCall* message_call(const CallBase& call) {
  for (const MessageCall& message : kMessageCalls)
    if (message.name == short_name(call)) return &message;
  return nullptr;
}

bool sends_integers(const CallBase& call, const MessageCall& message) {
  const Value* type = call.getArgOperand(message.type);
  if (const auto* number = dyn_cast<ConstantInt>(type)) return is_contained(kMpichIntegers, number->getZExtValue());
  const std::string name = constant_name(type);
  return contains_any(name, {"int", "long", "short", "unsigned", "bool"}) &&
         !contains_any(name, {"double", "dbl", "float", "char", "int8"});
}

bool choose_shims(Module& module, bool is_derivative) {
  bool was_asked = false;
  for (CallBase* call : calls_in(module)) {
    if (called_name(*call) == "archstack_is_derivative")
      replace_call(*call, ConstantInt::get(call->getType(), is_derivative));
    else if (called_name(*call) == "archstack_real_size")
      replace_call(*call, ConstantInt::get(call->getType(), real_size(call->getArgOperand(0))));
    else
      continue;
    was_asked = true;
  }
  return was_asked;
}

void guard_messages(DataFlow& flow, ArrayRef<Request> requests) {
  std::vector<CallBase*> messages, without_derivatives, waits, others;
  for (CallBase* call : flow.calls()) {
    if (const MessageCall* message = message_call(*call)) {
      const bool is_active = flow.receives_derivatives(*call) || call->hasMetadata("enzyme_active");
      (is_active && !sends_integers(*call, *message) ? messages : without_derivatives).push_back(call);
    } else if (short_name(*call) == "Wait" || short_name(*call) == "Waitall") {
      waits.push_back(call);
    } else if (!short_name(*call).empty()) {
      others.push_back(call);
    }
  }
  const bool has_requests = any_of(messages, [](CallBase* call) { return message_call(*call)->request != kAbsent; });
  for (CallBase* call : others) settle_other(*call, has_requests, flow);
  for (CallBase* call : without_derivatives) {
    // Enzyme expects a shadow request for each that it waits for.
    const auto waits_for_both = [&](CallBase* wait) {
      return may_wait_for(*wait, messages, flow) && may_wait_for(*wait, call, flow);
    };
    if (any_of(waits, waits_for_both))
      refuse(*call, {"the requests of messages with and without derivatives share a variable or a wait",
                     "Give this request its own"});
    mark_inactive(*call);
  }
  for (CallBase* call : messages) {
    check_buffers(*call, *message_call(*call));
    if (message_call(*call)->request != kAbsent &&
        none_of(waits, [&](CallBase* wait) { return may_wait_for(*wait, call, flow); }))
      refuse(*call, {"no MPI_Wait in the differentiated code gets this very request",
                     "Wait for it there, and not for a copy"});
  }
  const bool is_forward = requests[0].is_forward();
  for (CallBase* call : waits) {
    if (!may_wait_for(*call, messages, flow))
      mark_inactive(*call);
    else if (IRBuilder<> builder(call); !is_forward && short_name(*call) == "Wait")
      call_runtime(builder, "archstack_note_wait", {call->getArgOperand(0)});
    else if (!is_forward)
      refuse(*call, {"MPI_Waitall completes the messages of the derivatives in the wrong order",
                     "Call MPI_Wait for each request, or use the flag --config \"$ENZYME_CONFIG\""});
  }
  if (is_forward) return;
  if (any_of(messages, [](CallBase* call) { return message_call(*call)->peer == kAbsent; }))
    for (const Request& request : requests) provide_sums(request);
  for (CallBase* call : messages) {
    refuse_structs(*call, flow);
    check_reverse(*call, *message_call(*call));
  }
}

}  // namespace guard
