// Stops a derivative at the messages that Enzyme would get wrong. This works with any MPI, and without the shim.
#pragma once

#include "requests.h"

namespace guard {

class DataFlow;

constexpr int kAbsent = -1;

// Where the arguments of one of MPI's functions stand. After a peer come the tag and the communicator.
struct MessageCall {
  StringLiteral name;
  int outgoing, incoming, type;
  int peer = kAbsent, request = kAbsent;
};

const MessageCall* message_call(const CallBase& call);

// Returns whether the datatype is a constant that names integers.
bool sends_integers(const CallBase& call, const MessageCall& message);

// Answers the shim's questions, such as whether the code around it is a derivative's. Returns whether there was any.
bool choose_shims(Module& module, bool is_derivative);

// Makes both ends of each message agree on whether it has derivatives. Returns whether code was added.
bool pair_messages(DataFlow& flow);

void guard_messages(DataFlow& flow, ArrayRef<Request> requests);

}  // namespace guard
