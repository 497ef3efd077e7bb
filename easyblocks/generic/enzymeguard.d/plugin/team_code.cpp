#include "team_code.h"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "messages.h"
#include "runtime.h"

namespace guard {
namespace {

// The library's numbers for a static schedule with a chunk size. Its higher bits are modifiers.
constexpr uint64_t kChunked = 33, kChunkedForSimd = 45, kScheduleBits = 0xff;

bool synchronises(StringRef name) { return name.startswith("__kmpc_") && contains_any(name, {"barrier", "critical"}); }

bool needs_team(Function& function) {
  return find_below(function, [](Instruction& each) { return is_team_call(called_name(each)) || each.isAtomic(); });
}

void make_atomics_plain(Function& function) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    if (auto* update = dyn_cast<AtomicRMWInst>(&instruction))
      lowerAtomicRMWInst(update);
    else if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction))
      lowerAtomicCmpXchgInst(exchange);
    else if (auto* load = dyn_cast<LoadInst>(&instruction))
      load->setAtomic(AtomicOrdering::NotAtomic);
    else if (auto* store = dyn_cast<StoreInst>(&instruction))
      store->setAtomic(AtomicOrdering::NotAtomic);
  }
}

void repeat_for_each_thread(CallInst& call, Value* size) {
  BasicBlock* before = call.getParent();
  BasicBlock* body = SplitBlock(before, &call);
  BasicBlock* after = SplitBlock(body, call.getNextNode());
  IRBuilder<> builder(&call);
  PHINode* thread = builder.CreatePHI(builder.getInt32Ty(), 2);
  call_runtime(builder, "archstack_begin_turn", {thread, size});
  body->getTerminator()->eraseFromParent();
  builder.SetInsertPoint(body);
  Value* next = builder.CreateNSWAdd(thread, builder.getInt32(1));
  builder.CreateCondBr(builder.CreateICmpSLT(next, size), body, after);
  thread->addIncoming(builder.getInt32(0), before);
  thread->addIncoming(next, body);
}

// One thread's part of a loop. Both bounds are included.
struct Share {
  Value *lower, *upper, *is_last;
};

// Gives each thread one block, just as the library does.
Share block_of(IRBuilder<>& builder, Value* lower, Value* upper, Value* thread, Value* threads) {
  Value* one = ConstantInt::get(lower->getType(), 1);
  Value* count = builder.CreateAdd(builder.CreateSub(upper, lower), one);
  Value *each = builder.CreateUDiv(count, threads), *left_over = builder.CreateURem(count, threads);
  Value* has_one_more = builder.CreateICmpULT(thread, left_over);
  Value* start =
      builder.CreateAdd(builder.CreateMul(thread, each), builder.CreateSelect(has_one_more, thread, left_over));
  Value* length = builder.CreateAdd(each, builder.CreateZExt(has_one_more, lower->getType()));
  Value* end = builder.CreateAdd(start, length);
  return {builder.CreateAdd(lower, start), builder.CreateSub(builder.CreateAdd(lower, end), one),
          builder.CreateAnd(builder.CreateICmpEQ(end, count), builder.CreateIsNotNull(length))};
}

// Deals out chunks in turn. This is the thread's first.
Share first_chunk_of(IRBuilder<>& builder, Value* lower, Value* upper, Value* thread, Value* threads, Value* chunk) {
  Value* start = builder.CreateAdd(lower, builder.CreateMul(thread, chunk));
  Value* last_chunk = builder.CreateUDiv(builder.CreateSub(upper, lower), chunk);
  return {start, builder.CreateSub(builder.CreateAdd(start, chunk), ConstantInt::get(lower->getType(), 1)),
          builder.CreateICmpEQ(builder.CreateURem(last_chunk, threads), thread)};
}

}  // namespace

bool is_team_call(StringRef name) {
  return name.startswith("__kmpc_") || name == "omp_get_thread_num" || name == "omp_get_num_threads" ||
         name == "omp_get_max_threads" || (name.startswith("omp_") && name.contains("lock"));
}

Value* threads_asked_for(CallBase& fork) {
  for (BasicBlock* block = fork.getParent(); block; block = block->getUniquePredecessor())
    for (Instruction& before : reverse(*block)) {
      if (block == fork.getParent() && !before.comesBefore(&fork)) continue;
      if (called_name(before) == "__kmpc_push_num_threads") return before.getOperand(2);
      if (called_name(before) == "__kmpc_fork_call") return nullptr;
    }
  return nullptr;
}

void name_threads(Module& module) {
  for (CallBase* call : calls_in(module))
    if (IRBuilder<> builder(call); synchronises(called_name(*call)))
      call->setArgOperand(1, call_runtime(builder, "archstack_global_thread_number", {}));
}

Function* TeamCode::copy_of(Function& function) {
  if (Function* known = copies_.lookup(&function)) return known;
  ValueToValueMapTy unused;
  Function* copy = copies_[&function] = CloneFunction(&function, unused);
  copy->setLinkage(GlobalValue::InternalLinkage);
  if (team_ != Team::kReal) make_atomics_plain(*copy);
  for (CallBase* call : calls_in(*copy))
    if (parallel_region_of(*call)) TeamCode(Team::kAlone).run_on_this_thread(*call);
  for (CallBase* call : calls_in(*copy)) rewrite(*call);
  return copy;
}

void TeamCode::rewrite(CallBase& call) {
  Function* callee = callee_of(call);
  if (!callee || parallel_region_of(call)) return;
  if (is_team_call(callee->getName()))
    answer(call);
  else if (!callee->isDeclaration() && !has_custom_rule(*callee) && needs_team(*callee))
    call.setCalledOperand(ConstantExpr::getPointerCast(copy_of(*callee), call.getCalledOperand()->getType()));
}

void TeamCode::run_on_this_thread(CallBase& fork) {
  Function* region = copy_of(*parallel_region_of(fork));
  IRBuilder<> builder(&fork), entry(&fork.getFunction()->front().front());
  Value* size = nullptr;
  if (team_ == Team::kTurns) size = threads_asked_for(fork);
  if (team_ == Team::kTurns && !size) size = call_runtime(builder, "archstack_usual_team_size", {});
  Value* thread = entry.CreateAlloca(builder.getInt32Ty());
  builder.CreateStore(builder.getInt32(0), thread);
  std::vector<Value*> arguments{thread, thread};
  for (Argument& parameter : drop_begin(region->args(), 2))
    arguments.push_back(
        builder.CreateBitOrPointerCast(fork.getArgOperand(parameter.getArgNo() + 1), parameter.getType()));
  CallInst* call = builder.CreateCall(region, arguments);
  if (size) repeat_for_each_thread(*call, size);
  replace_call(fork);
}

Value* TeamCode::thread_number(IRBuilder<>& builder) const {
  if (team_ == Team::kAlone) return builder.getInt32(0);
  return call_runtime(builder, team_ == Team::kReal ? "archstack_thread_number" : "archstack_turn", {});
}

Value* TeamCode::team_size(IRBuilder<>& builder) const {
  if (team_ == Team::kAlone) return builder.getInt32(1);
  return call_runtime(builder, team_ == Team::kReal ? "archstack_team_size" : "archstack_turns", {});
}

// Does what the library would do, in one of the ways that it may choose.
void TeamCode::answer(CallBase& call) {
  const StringRef name = called_name(call);
  const bool has_threads = team_ == Team::kReal;
  IRBuilder<> builder(&call);
  // name_threads fills the thread in.
  if (has_threads && synchronises(name)) return call.setArgOperand(1, builder.getInt32(0));
  Value* result = nullptr;
  if (name == "omp_get_max_threads") {
    result = call_runtime(builder, "archstack_usual_team_size", {});  // Enzyme declares its own, with another type
  } else if (name == "omp_get_thread_num") {
    result = thread_number(builder);
  } else if (name == "omp_get_num_threads") {
    result = team_size(builder);
  } else if (name.startswith("__kmpc_for_static_init")) {
    share_statically(call);
  } else if (name.startswith("__kmpc_dispatch_init")) {
    begin_dispatch(call);
  } else if (name.startswith("__kmpc_dispatch_next")) {
    result = next_dispatch(call);
  } else if (name == "__kmpc_single" || name == "__kmpc_master") {
    result = builder.CreateZExt(builder.CreateIsNull(thread_number(builder)), builder.getInt32Ty());
  } else if (name.startswith("__kmpc_reduce")) {
    result = builder.getInt32(has_threads ? 2 : 1);  // each thread adds its share, atomically or plainly
  } else if (name == "__kmpc_end_reduce" && has_threads) {
    Value *place = call.getArgOperand(0), *thread = builder.getInt32(0);
    Module& module = *call.getModule();
    builder.CreateCall(
        module.getOrInsertFunction("__kmpc_barrier", builder.getVoidTy(), place->getType(), thread->getType()),
        {place, thread});
  } else if (name.startswith("omp_test_")) {
    result = builder.getInt32(1);
  } else if (!contains_any(name, {"_fini", "barrier", "critical", "flush", "ordered", "_push_", "_end_", "lock",
                                  "serialized_parallel", "global_thread_num", "copyprivate"})) {
    refuse(call, {"the OpenMP directive behind " + name.str() + " has no derivative", "Use `parallel for`"});
  }
  replace_call(call, result);
}

// The arguments are: place, thread, schedule, &is_last, &lower, &upper, &stride, step, chunk.
void TeamCode::share_statically(CallBase& call) {
  IRBuilder<> builder(&call);
  Value* chunk = call.getArgOperand(8);
  Type* index = chunk->getType();
  Value *lower = builder.CreateLoad(index, call.getArgOperand(4)),
        *upper = builder.CreateLoad(index, call.getArgOperand(5));
  Value *thread = builder.CreateZExt(thread_number(builder), index),
        *threads = builder.CreateZExt(team_size(builder), index);
  const uint64_t schedule = cast<ConstantInt>(call.getArgOperand(2))->getZExtValue() & kScheduleBits;
  const bool has_chunks = schedule == kChunked || schedule == kChunkedForSimd;
  const Share share = has_chunks ? first_chunk_of(builder, lower, upper, thread, threads, chunk)
                                 : block_of(builder, lower, upper, thread, threads);
  builder.CreateStore(builder.CreateZExt(share.is_last, builder.getInt32Ty()), call.getArgOperand(3));
  builder.CreateStore(share.lower, call.getArgOperand(4));
  builder.CreateStore(share.upper, call.getArgOperand(5));
  builder.CreateStore(builder.CreateMul(chunk, threads), call.getArgOperand(6));
}

// The arguments are: place, thread, schedule, lower, upper, step, chunk.
void TeamCode::begin_dispatch(CallBase& call) {
  IRBuilder<> builder(&call);
  Type* index = call.getArgOperand(3)->getType();
  const Share share =
      block_of(builder, call.getArgOperand(3), call.getArgOperand(4), builder.CreateZExt(thread_number(builder), index),
               builder.CreateZExt(team_size(builder), index));
  const Chunk& chunk = chunk_of(call, index);
  builder.CreateStore(builder.CreateICmpSLE(share.lower, share.upper), chunk.is_waiting);
  builder.CreateStore(share.is_last, chunk.is_last);
  builder.CreateStore(share.lower, chunk.lower);
  builder.CreateStore(share.upper, chunk.upper);
}

// The arguments are: place, thread, &is_last, &lower, &upper, &stride. Returns whether there is work.
Value* TeamCode::next_dispatch(CallBase& call) {
  IRBuilder<> builder(&call);
  Type* index = builder.getIntNTy(called_name(call).contains("_8") ? 64 : 32);
  const Chunk& chunk = chunk_of(call, index);
  const auto flag = [&](Value* address) {
    return builder.CreateZExt(builder.CreateLoad(builder.getInt1Ty(), address), builder.getInt32Ty());
  };
  Value* has_work = flag(chunk.is_waiting);
  builder.CreateStore(builder.getFalse(), chunk.is_waiting);
  builder.CreateStore(flag(chunk.is_last), call.getArgOperand(2));
  builder.CreateStore(builder.CreateLoad(index, chunk.lower), call.getArgOperand(3));
  builder.CreateStore(builder.CreateLoad(index, chunk.upper), call.getArgOperand(4));
  builder.CreateStore(ConstantInt::get(index, 1), call.getArgOperand(5));
  return has_work;
}

const TeamCode::Chunk& TeamCode::chunk_of(CallBase& call, Type* index) {
  Chunk& chunk = chunks_[{call.getFunction(), index}];
  IRBuilder<> entry(&call.getFunction()->front().front());
  if (!chunk.lower)
    chunk = {entry.CreateAlloca(entry.getInt1Ty()), entry.CreateAlloca(entry.getInt1Ty()), entry.CreateAlloca(index),
             entry.CreateAlloca(index)};
  return chunk;
}

}  // namespace guard
