// Follows derivatives and pointers through the differentiated code. It errs towards "may".
//
// Each chain of calls is followed by itself, so a helper that serves both active and constant memory mixes nothing up.
#pragma once

#include "memory_model.h"
#include "requests.h"

namespace guard {

class DataFlow {
 public:
  explicit DataFlow(ArrayRef<Request> requests);

  // The functions whose code is differentiated.
  const SetVector<Function*>& functions() const { return functions_; }
  std::vector<CallBase*> calls() const;

  // Returns what holds for a value in any call of its function.
  Facts facts_of(Value* value);
  bool carries_derivatives(Value* value);
  bool receives_derivatives(CallBase& call);

  // Returns whether a pointer may lead to memory with a shadow at one time, and to memory without one at another.
  bool mixes_memory();

  const MemoryModel& memory() const { return memory_; }

 private:
  struct Frame {
    Function* function;
    Frame* caller;
    DenseMap<Value*, Facts> values;
    DenseMap<std::pair<Instruction*, Function*>, Frame*> callees;
    DenseMap<Value*, Memory*> allocations;
    Facts result;
    int round = 0;
  };

  Frame& new_frame(Function& function, Frame* caller);
  Frame& frame_for(Frame& caller, CallBase& call, Function& callee);
  Facts get(Frame& frame, Value* value);
  void set(Frame& frame, Value& value, const Facts& facts);
  Facts allocation(Frame& frame, Value& maker, Memory::Kind kind);
  Range bytes_of(Type* type) const;

  void visit(Frame& frame);
  Facts evaluate(Frame& frame, Instruction& instruction);
  Facts evaluate_call(Frame& frame, CallBase& call);
  Facts enter(Frame& frame, CallBase& call, Function& callee, unsigned first_argument, unsigned first_parameter);

  // In data_flow_libraries.cpp.
  Facts evaluate_intrinsic(Frame& frame, IntrinsicInst& call);
  Facts evaluate_external(Frame& frame, CallBase& call, Function& callee);
  Facts evaluate_message(Frame& frame, CallBase& call);
  Facts evaluate_text(Frame& frame, CallBase& call);
  Facts numbers_given(Frame& frame, CallBase& call);

  const DataLayout& layout_;
  const bool is_forward_;
  MemoryModel memory_;
  std::deque<Frame> frames_;
  DenseMap<Function*, std::vector<Frame*>> frames_of_;
  SetVector<Function*> functions_;
  size_t instructions_followed_ = 0;
  int round_ = 0;
  DenseSet<StringRef> sent_with_derivatives_;  // the kinds of MPI's calls
  Instruction* prints_derivatives_ = nullptr;
};

}  // namespace guard
