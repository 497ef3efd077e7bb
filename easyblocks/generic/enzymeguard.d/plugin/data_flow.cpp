#include "data_flow.h"

#include <llvm/IR/GetElementPtrTypeIterator.h>

namespace guard {
namespace {

// Past this many, all calls of a function share one frame.
constexpr size_t kMostInstructions = 300'000;

Range distance_of(const GEPOperator& address, const DataLayout& layout) {
  Range distance{0, 0};
  Type* container = nullptr;
  for (auto step = gep_type_begin(address); step != gep_type_end(address); ++step) {
    const auto* index = dyn_cast<ConstantInt>(step.getOperand());
    const int64_t size = layout.getTypeAllocSize(step.getIndexedType());
    Range part;
    if (StructType* type = step.getStructTypeOrNull(); type && index)
      part.first = part.last = layout.getStructLayout(type)->getElementOffset(index->getZExtValue());
    else if (index)
      part.first = part.last = index->getSExtValue() * size;
    else if (container && container->isArrayTy() && container->getArrayNumElements() > 1)
      part = {0, int64_t(container->getArrayNumElements() - 1) * size};
    distance = distance + part;
    container = step.getIndexedType();
  }
  return distance;
}

// The optimiser moves real numbers as integers of their size, but does not give those the type of an integer.
bool may_be_real(const Instruction& load) {
  Type* type = load.getType();
  if (holds_real(type)) return true;
  if (type->isPointerTy() || (type->isIntegerTy() && type->getIntegerBitWidth() < 32)) return false;
  const StringRef name = accessed_type_name(load);
  return name.empty() || name == "double" || name == "float" || name.startswith("_ZTS");
}

bool may_be_pointer(Type* type) { return type->isPointerTy() || type->isIntegerTy(64) || type->isAggregateType(); }

bool has_rule(const Function& function, bool is_forward) {
  return function.hasMetadata(is_forward ? "enzyme_derivative" : "enzyme_gradient") ||
         function.hasFnAttribute("enzyme_math") || function.hasFnAttribute("enzyme_allocator");
}

}  // namespace

DataFlow::DataFlow(ArrayRef<Request> requests)
    : layout_(requests[0].call().getModule()->getDataLayout()),
      is_forward_(requests[0].is_forward()),
      memory_(layout_) {
  std::vector<Frame*> roots;
  for (const Request& request : requests) {
    Frame& root = *roots.emplace_back(&new_frame(*request.function(), nullptr));
    const std::vector<Request::Input> inputs = request.inputs();
    for (Argument& parameter : root.function->args()) {
      const bool has_derivative = inputs[parameter.getArgNo()].has_derivative;
      Value* passed = inputs[parameter.getArgNo()].value;
      if (!parameter.getType()->isPointerTy())
        set(root, parameter, {{}, has_derivative});
      else if (passed && isa<Function>(passed->stripPointerCasts()))
        set(root, parameter, get(root, passed));
      else
        set(root, parameter, allocation(root, parameter, has_derivative ? Memory::kShadowed : Memory::kPassive));
    }
  }
  do {
    memory_.has_changed = false;
    ++round_;
    for (Frame* root : roots) visit(*root);
  } while (memory_.has_changed);
  for (size_t next = 0; next < roots.size(); ++next)
    if (!requests[next].has_marker("enzyme_const_return")) memory_.loss.absorb(roots[next]->result);
}

DataFlow::Frame& DataFlow::new_frame(Function& function, Frame* caller) {
  Frame& frame = frames_.emplace_back();
  frame.function = &function;
  frame.caller = caller;
  frames_of_[&function].push_back(&frame);
  functions_.insert(&function);
  instructions_followed_ += function.getInstructionCount();
  return frame;
}

DataFlow::Frame& DataFlow::frame_for(Frame& caller, CallBase& call, Function& callee) {
  Frame*& frame = caller.callees[{&call, &callee}];
  for (Frame* outer = &caller; outer && !frame; outer = outer->caller)
    if (outer->function == &callee) frame = outer;
  if (!frame && instructions_followed_ > kMostInstructions && functions_.count(&callee))
    frame = frames_of_[&callee].back();
  if (!frame) frame = &new_frame(callee, &caller);
  return *frame;
}

Facts DataFlow::get(Frame& frame, Value* value) {
  if (auto* constant = dyn_cast<Constant>(value)) return memory_.facts_of(*constant);
  return frame.values.lookup(value);
}

void DataFlow::set(Frame& frame, Value& value, const Facts& facts) {
  if (facts.is_active || facts.lost_at || !facts.targets.empty())
    memory_.has_changed |= frame.values[&value].absorb(facts);
}

Facts DataFlow::allocation(Frame& frame, Value& maker, Memory::Kind kind) {
  Memory*& memory = frame.allocations[&maker];
  if (!memory) memory = memory_.create(kind, &maker);
  return {{{memory, {0, 0}}}};
}

Range DataFlow::bytes_of(Type* type) const { return {0, int64_t(layout_.getTypeStoreSize(type)) - 1}; }

void DataFlow::visit(Frame& frame) {
  if (frame.round == round_) return;
  frame.round = round_;
  for (Instruction& instruction : instructions(frame.function)) {
    const Facts facts = evaluate(frame, instruction);
    if (facts.targets.empty() || !instruction.getType()->isFPOrFPVectorTy())
      set(frame, instruction, facts);
    else
      set(frame, instruction, facts.without_targets());
  }
}

Facts DataFlow::evaluate(Frame& frame, Instruction& instruction) {
  const auto operand = [&](unsigned number) { return get(frame, instruction.getOperand(number)); };
  Type* type = instruction.getType();
  Facts facts;
  switch (instruction.getOpcode()) {
    case Instruction::Alloca:
      return allocation(frame, instruction, Memory::kLocal);
    case Instruction::GetElementPtr:
      facts = operand(0);
      if (Type* element = cast<GEPOperator>(instruction).getSourceElementType();
          element->isStructTy() && holds_real(element))
        for (const Target& target : facts.targets) target.memory->records.insert(element);
      return facts.moved_by(distance_of(cast<GEPOperator>(instruction), layout_));
    case Instruction::Load:
      facts = memory_.read(instruction, operand(0), bytes_of(type), may_be_pointer(type));
      if (may_be_real(instruction)) return facts;
      return may_be_pointer(type) ? facts.only_targets() : Facts();
    case Instruction::Store:
      memory_.write(instruction, operand(1), bytes_of(instruction.getOperand(0)->getType()), operand(0));
      return facts;
    case Instruction::AtomicRMW:
    case Instruction::AtomicCmpXchg: {
      const unsigned last = instruction.getNumOperands() - 1;
      const Range bytes = bytes_of(instruction.getOperand(last)->getType());
      memory_.write(instruction, operand(0), bytes, operand(last));
      return memory_.read(instruction, operand(0), bytes, false);
    }
    case Instruction::Call:
    case Instruction::Invoke:
      return evaluate_call(frame, cast<CallBase>(instruction));
    case Instruction::Ret:
      if (instruction.getNumOperands()) memory_.has_changed |= frame.result.absorb(operand(0));
      return facts;
    case Instruction::Select:
      facts = operand(1);
      facts.absorb(operand(2));
      return facts;
    case Instruction::Add:
      facts = operand(0).moved_by(Range());
      facts.absorb(operand(1).moved_by(Range()));
      return facts;
    case Instruction::Sub:
      // The difference of two addresses is a length.
      return isa<PtrToIntOperator>(instruction.getOperand(1)) ? facts : operand(0).moved_by(Range());
    case Instruction::ICmp:
    case Instruction::FCmp:
    case Instruction::FPToSI:
    case Instruction::FPToUI:
    case Instruction::SIToFP:
    case Instruction::UIToFP:
    case Instruction::Mul:
    case Instruction::SDiv:
    case Instruction::UDiv:
    case Instruction::SRem:
    case Instruction::URem:
      return facts;
    default:
      if (type->isVoidTy()) return facts;
      for (unsigned number = 0; number < instruction.getNumOperands(); ++number) facts.absorb(operand(number));
      return facts;
  }
}

Facts DataFlow::evaluate_call(Frame& frame, CallBase& call) {
  if (auto* intrinsic = dyn_cast<IntrinsicInst>(&call)) return evaluate_intrinsic(frame, *intrinsic);
  // A region's first two parameters are the thread's numbers.
  if (Function* region = parallel_region_of(call)) return enter(frame, call, *region, 3, 2);
  Facts result;
  for (const Target& target : get(frame, call.getCalledOperand()).targets) {
    auto* callee = dyn_cast<Function>(target.memory->origin);
    if (!callee) continue;
    if (callee->hasFnAttribute("enzyme_inactive") || call.hasFnAttr("enzyme_inactive")) {
      if (call.getType()->isPointerTy()) result.absorb(allocation(frame, call, Memory::kPassive));
    } else if (callee->isDeclaration() || has_rule(*callee, is_forward_)) {
      result.absorb(evaluate_external(frame, call, *callee));
    } else {
      result.absorb(enter(frame, call, *callee, 0, 0));
    }
  }
  if (call.isInlineAsm()) return numbers_given(frame, call);
  return result;
}

Facts DataFlow::enter(Frame& frame, CallBase& call, Function& callee, unsigned argument, unsigned parameter) {
  Frame& inner = frame_for(frame, call, callee);
  for (; argument < call.arg_size() && parameter < callee.arg_size(); ++argument, ++parameter) {
    Argument& receiver = *callee.getArg(parameter);
    Facts passed = get(frame, call.getArgOperand(argument));
    if (receiver.hasByValAttr()) {
      const Facts own = allocation(inner, receiver, Memory::kLocal);
      memory_.copy(call, own, passed, bytes_of(receiver.getParamByValType()));
      passed = own;
    }
    set(inner, receiver, passed);
  }
  visit(inner);
  return inner.result;
}

std::vector<CallBase*> DataFlow::calls() const {
  std::vector<CallBase*> calls;
  for (Function* function : functions_) append_range(calls, calls_in(*function));
  return calls;
}

Facts DataFlow::facts_of(Value* value) {
  if (auto* constant = dyn_cast<Constant>(value)) return memory_.facts_of(*constant);
  Function* function = nullptr;
  if (auto* instruction = dyn_cast<Instruction>(value)) function = instruction->getFunction();
  if (auto* parameter = dyn_cast<Argument>(value)) function = parameter->getParent();
  Facts facts;
  for (Frame* frame : frames_of_.lookup(function)) facts.absorb(get(*frame, value));
  return facts;
}

bool DataFlow::carries_derivatives(Value* value) {
  const Facts facts = facts_of(value);
  for (const Target& target : facts.targets)
    if (target.memory->leads_to_derivatives()) return true;
  return facts.is_active;
}

bool DataFlow::receives_derivatives(CallBase& call) {
  for (Value* argument : call.args())
    if (carries_derivatives(argument)) return true;
  return false;
}

bool DataFlow::mixes_memory() {
  for (Frame& frame : frames_)
    for (Instruction& instruction : instructions(frame.function)) {
      Value* address = getLoadStorePointerOperand(&instruction);
      if (!address || !holds_real(getLoadStoreType(&instruction))) continue;
      const Facts pointer = get(frame, address);
      bool with_shadow = pointer.was_copied, without_shadow = false;
      if (pointer.targets.size() + with_shadow < 2) continue;
      for (const Target& target : pointer.targets) {
        const Memory& memory = *target.memory;
        const bool has_shadow = memory.kind == Memory::kLocal || memory.kind == Memory::kShadowed ||
                                (memory.kind == Memory::kGlobal && memory.leads_to_derivatives());
        (has_shadow ? with_shadow : without_shadow) = true;
      }
      if (with_shadow && without_shadow) return true;
    }
  return false;
}

}  // namespace guard
