#include "openmp.h"

#include "child_process.h"
#include "messages.h"
#include "runtime.h"
#include "team_code.h"

namespace guard {
namespace {

constexpr StringLiteral kBodyOfRegion = "archstack-region";

// Returns whether a store only adds to, or takes from, what it replaces.
bool only_adds(const StoreInst& store) {
  const auto* sum = dyn_cast<Instruction>(store.getValueOperand());
  if (!sum || !sum->hasOneUse()) return false;
  const auto is_old_value = [&](unsigned number) {
    const auto* load = dyn_cast<LoadInst>(sum->getOperand(number));
    return load && load->hasOneUse() && load->getPointerOperand() == store.getPointerOperand();
  };
  if (sum->getOpcode() == Instruction::FAdd) return is_old_value(0) || is_old_value(1);
  if (sum->getOpcode() == Instruction::FSub) return is_old_value(0);
  return called_name(*sum).startswith("llvm.fmuladd") && is_old_value(2);
}

// Returns what runs after a call that begins a construct, up to the call that ends it.
SetVector<Instruction*> within(CallBase& start, StringRef end) {
  SetVector<Instruction*> found;
  std::vector<Instruction*> next{start.getNextNode()};
  while (!next.empty()) {
    Instruction* instruction = next.back();
    next.pop_back();
    if (!instruction || called_name(*instruction) == end || !found.insert(instruction)) continue;
    next.push_back(instruction->getNextNode());
    if (instruction->isTerminator())
      for (BasicBlock* block : successors(instruction)) next.push_back(&block->front());
  }
  return found;
}

// The adjoint takes the threads in another order, which matters to anything but a sum.
bool depends_on_order(CallBase& start) {
  for (Instruction* instruction : within(start, "__kmpc_end_critical")) {
    const auto* store = dyn_cast<StoreInst>(instruction);
    if (store ? !only_adds(*store) : instruction->mayWriteToMemory()) return true;
  }
  return false;
}

// Returns what, in one instruction of a region, the threads of a derivative could not do, or nothing.
StringRef obstacle_in(Instruction& instruction, DataFlow& flow) {
  const bool is_plain_update = isa<AtomicRMWInst>(instruction) && instruction.use_empty();
  if (instruction.isAtomic() && !is_plain_update) return "a reduction or an `atomic` that does more than add";
  if (Value* address = getLoadStorePointerOperand(&instruction)) {
    for (const Target& target : flow.facts_of(address).targets)
      if (auto* global = dyn_cast<GlobalVariable>(target.memory->origin))
        if (global->isThreadLocal() && target.memory->leads_to_derivatives()) return "a threadprivate variable";
  }
  const StringRef name = called_name(instruction);
  if (name.startswith("omp_") && name.contains("lock")) return "a lock";
  if (name.startswith("__kmpc_critical") && depends_on_order(cast<CallBase>(instruction)))
    return "a critical section or a reduction that does more than add";
  if (name.startswith("__kmpc_") && contains_any(name, {"ordered", "copyprivate", "flush"}))
    return "`ordered`, `copyprivate` or `flush`";
  return "";
}

// firstprivate passes a real number in the bits of an integer.
bool is_a_double(const Argument& parameter) {
  for (const User* user : parameter.users())
    if (isa<BitCastInst>(user) && user->getType()->isDoubleTy()) return true;
  return false;
}

struct Region {
  CallBase* fork;
  bool asks_for_thread_number;
  std::vector<unsigned> active_values;  // the parameters that carry a derivative, and are no pointers
  std::string obstacle;
};

Region examine(CallBase& fork, DataFlow& flow) {
  Function& body = *parallel_region_of(fork);
  name_after_host(body, *fork.getFunction());
  Region region{&fork, !!find_below(body, [](Instruction& each) { return called_name(each) == "omp_get_thread_num"; })};
  for (Argument& parameter : body.args()) {
    if (parameter.getType()->isPointerTy() || parameter.use_empty() || !flow.facts_of(&parameter).is_active) continue;
    if (is_a_double(parameter))
      region.active_values.push_back(parameter.getArgNo());
    else
      region.obstacle = "a firstprivate float";
  }
  if (Instruction* found = find_below(body, [&](Instruction& each) { return !obstacle_in(each, flow).empty(); }))
    region.obstacle = obstacle_in(*found, flow).str();
  // Enzyme sizes what it saves for the usual number of threads.
  if (region.asks_for_thread_number && threads_asked_for(fork)) region.obstacle = "both num_threads and thread numbers";
  return region;
}

bool uses_thread_local(Instruction& instruction) {
  for (Value* operand : instruction.operands())
    if (auto* constant = dyn_cast<Constant>(operand); constant && constant->isThreadDependent()) return true;
  return false;
}

// A barrier with nothing after it does no more than the end of the region.
bool is_at_end(Instruction& barrier) {
  for (Instruction* next = barrier.getNextNode();; next = next->getNextNode()) {
    while (isa<BranchInst>(next) && next->getNumOperands() == 1) next = &next->getSuccessor(0)->front();
    if (isa<ReturnInst>(next)) return true;
    if (next->isTerminator() || (next->mayReadOrWriteMemory() && !next->isLifetimeStartOrEnd())) return false;
  }
}

// Code that asks for its thread's number may count on the size of its team, as when each thread fills one place of an
// array. So the threads take turns, which they cannot if one has to wait for another.
void run_on_one_thread(const Region& region) {
  Function& body = *parallel_region_of(*region.fork);
  Instruction* wait = find_below(body, [&](Instruction& each) {
    if (!contains_any(called_name(each), {"__kmpc_barrier", "__kmpc_copyprivate", "__kmpc_flush"}))
      return uses_thread_local(each);
    return each.getFunction() != &body || !is_at_end(each);
  });
  if (region.asks_for_thread_number && wait)
    refuse(*wait, {"this region has " + region.obstacle + ", thread numbers, and a barrier or threadprivate variable",
                   "End the region at the barrier and start another, or use `omp for`"});
  warn_from_child(place_of(*region.fork) +
                  ": in the derivative, this parallel region runs on one thread, because it has " + region.obstacle);
  TeamCode(region.asks_for_thread_number ? Team::kTurns : Team::kAlone).run_on_this_thread(*region.fork);
}

void keep_apart(Function& body) {
  body.removeFnAttr(Attribute::AlwaysInline);
  body.addFnAttr(Attribute::NoInline);
  // To each thread, the others' work is writing that no pointer of its own shows.
  for (Argument& parameter : body.args()) parameter.removeAttr(Attribute::NoAlias);
}

Function* new_region(const Function& like, ArrayRef<Type*> parameters) {
  LLVMContext& context = like.getContext();
  Function* region =
      Function::Create(FunctionType::get(Type::getVoidTy(context), parameters, false), GlobalValue::InternalLinkage,
                       ".omp_outlined.", const_cast<Module*>(like.getParent()));
  for (const Attribute& attribute : like.getAttributes().getFnAttrs())
    if (attribute.isStringAttribute() && attribute.getKindAsString() != kBodyOfRegion) region->addFnAttr(attribute);
  BasicBlock::Create(context, "", region);
  return region;
}

// Enzyme would not add up the threads' shares of the derivative of a value, so those go by their address.
void run_backwards_on_threads(const Region& region) {
  CallBase& fork = *region.fork;
  Function* body = TeamCode(Team::kReal).copy_of(*parallel_region_of(fork));
  keep_apart(*body);
  IRBuilder<> before(&fork), entry(&fork.getFunction()->front().front());
  std::vector<Type*> types = body->getFunctionType()->params().vec();
  for (unsigned number : region.active_values) types[number] = before.getDoubleTy()->getPointerTo();
  // To the derivative of a value that the region does not use, Enzyme would add memory that nothing has written.
  for (Argument& parameter : drop_begin(body->args(), 2))
    if (parameter.use_empty() && !parameter.getType()->isPointerTy())
      fork.setArgOperand(parameter.getArgNo() + 1, Constant::getNullValue(parameter.getType()));
  Function* outer = new_region(*body, types);
  IRBuilder<> inside(&outer->front());
  std::vector<Value*> arguments;
  for (Argument& parameter : outer->args()) arguments.push_back(&parameter);
  for (unsigned number : region.active_values) {
    Value* slot = entry.CreateAlloca(before.getDoubleTy());
    before.CreateStore(before.CreateBitCast(fork.getArgOperand(number + 1), before.getDoubleTy()), slot);
    fork.setArgOperand(number + 1, slot);
    arguments[number] =
        inside.CreateBitCast(inside.CreateLoad(before.getDoubleTy(), arguments[number]), inside.getInt64Ty());
  }
  inside.CreateCall(body, arguments);
  inside.CreateRetVoid();
  fork.setArgOperand(2, ConstantExpr::getPointerCast(outer, fork.getArgOperand(2)->getType()));
}

void run_forwards_on_threads(const Region& region) {
  TeamCode code(Team::kReal);
  Function* body = code.copy_of(*parallel_region_of(*region.fork));
  keep_apart(*body);
  body->addFnAttr(kBodyOfRegion);
  for (Function* below : called_from(*body))
    for (CallBase* call : calls_in(*below))
      if (called_name(*call).startswith("__kmpc_")) mark_inactive(*call);
  code.run_on_this_thread(*region.fork);
}

// Where `if` turns a region off, the function runs it itself, as a team of one.
void settle_regions_that_are_off(Function& function) {
  SetVector<CallBase*> calls;
  for (CallBase* start : calls_in(function)) {
    if (called_name(*start) != "__kmpc_serialized_parallel") continue;
    for (Instruction* instruction : within(*start, "__kmpc_end_serialized_parallel"))
      if (auto* call = dyn_cast<CallBase>(instruction)) calls.insert(call);
  }
  TeamCode code(Team::kAlone);
  for (CallBase* call : calls) code.rewrite(*call);
}

// The team of such a call is that of the code which asks for the derivative. Returns whether there was any.
bool settle_calls_outside_regions(Function& function) {
  bool has_calls = false;
  TeamCode code(Team::kReal);
  for (CallBase* call : calls_in(function)) {
    if (!is_team_call(called_name(*call)) || parallel_region_of(*call)) continue;
    code.rewrite(*call);
    has_calls = true;
  }
  return has_calls;
}

}  // namespace

bool prepare_parallel_regions(DataFlow& flow, bool is_forward, bool uses_one_thread) {
  // A region within another is rewritten together with that.
  SetVector<Function*> outside;
  outside.insert(flow.functions().front());
  for (size_t next = 0; next < outside.size(); ++next)
    for (CallBase* call : calls_in(*outside[next]))
      if (Function* callee = callee_of(*call); flow.functions().count(callee)) outside.insert(callee);

  // Nothing is changed before all is decided, since the flow describes the code as it is now.
  std::vector<Region> regions;
  for (Function* function : outside)
    for (CallBase* call : calls_in(*function))
      if (parallel_region_of(*call)) regions.push_back(examine(*call, flow));
  for (Function* function : outside) settle_regions_that_are_off(*function);
  for (Region& region : regions) {
    if (uses_one_thread && region.obstacle.empty()) region.obstacle = "code on which Enzyme fails otherwise";
    if (!region.obstacle.empty())
      run_on_one_thread(region);
    else if (is_forward)
      run_forwards_on_threads(region);
    else
      run_backwards_on_threads(region);
  }
  bool has_changed = !regions.empty();
  for (Function* function : outside) has_changed |= settle_calls_outside_regions(*function);
  return has_changed;
}

void restore_parallel_regions(Module& module) {
  name_threads(module);
  for (CallBase* call : calls_in(module)) {
    Function* body = callee_of(*call);
    if (!body || !body->hasFnAttribute(kBodyOfRegion)) continue;
    IRBuilder<> builder(call), entry(&call->getFunction()->front().front());
    StructType* packet = StructType::get(module.getContext(), call->getFunctionType()->params());
    Value* arguments = entry.CreateAlloca(packet);
    Function* outer = new_region(*body, {builder.getInt8PtrTy(), builder.getInt8PtrTy(), arguments->getType()});
    IRBuilder<> inside(&outer->front());
    std::vector<Value*> unpacked;
    for (Use& argument : call->args()) {
      const unsigned number = argument.getOperandNo();
      builder.CreateStore(argument, builder.CreateStructGEP(packet, arguments, number));
      unpacked.push_back(
          inside.CreateLoad(argument->getType(), inside.CreateStructGEP(packet, outer->getArg(2), number)));
    }
    inside.CreateCall(body, unpacked)->setCallingConv(body->getCallingConv());
    inside.CreateRetVoid();
    call_runtime(builder, "archstack_fork", {outer, arguments});
    replace_call(*call);
  }
}

}  // namespace guard
