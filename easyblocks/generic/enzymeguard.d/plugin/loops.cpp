#include "loops.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace guard {
namespace {

constexpr StringLiteral kNever = "archstack_never";
constexpr size_t kMostPaths = 1'000'000;

bool only_leads_back(BasicBlock& exit, const Loop& loop) {
  SetVector<BasicBlock*> reached;
  reached.insert(&exit);
  bool comes_back = false;
  for (size_t next = 0; next < reached.size(); ++next) {
    if (isa<ReturnInst>(reached[next]->getTerminator())) return false;
    for (BasicBlock* following : successors(reached[next])) {
      comes_back |= loop.contains(following);
      if (!loop.contains(following)) reached.insert(following);
    }
  }
  return comes_back;
}

// Returns the end of a new block, to which the start of `block` never goes.
Instruction* branch_never_taken(BasicBlock& block) {
  IRBuilder<> builder(&*block.getFirstInsertionPt());
  auto* never = cast<Function>(block.getModule()->getOrInsertFunction(kNever, builder.getInt1Ty()).getCallee());
  mark_inactive(*never);
  never->setOnlyAccessesInaccessibleMemory();
  never->setDoesNotThrow();
  CallInst* question = builder.CreateCall(never);
  return SplitBlockAndInsertIfThen(question, question->getNextNode(), true);
}

// Returns whether a search by breadth that forgets where it has been would visit too many blocks.
bool is_far_from_start(BasicBlock& block, const Loop& loop) {
  std::vector<BasicBlock*> queue{&block};
  for (size_t next = 0; next < queue.size() && next < kMostPaths; ++next) {
    if (queue[next] == loop.getHeader()) return false;
    if (loop.contains(queue[next])) append_range(queue, successors(queue[next]));
  }
  return true;
}

}  // namespace

bool jumps_into_loop(Function& function) {
  if (function.isDeclaration()) return false;
  const DominatorTree dominators(function);
  ReversePostOrderTraversal<const Function*> order(&function);
  return containsIrreducibleCFG<const BasicBlock*>(order, LoopInfo(dominators));
}

void add_ways_out(Function& function) {
  const DominatorTree dominators(function);
  const LoopInfo loops(dominators);
  SetVector<BasicBlock*> overlooked;
  for (const Loop* loop : loops.getLoopsInPreorder()) {
    SmallVector<BasicBlock*> exits;
    loop->getExitBlocks(exits);
    for (BasicBlock* exit : exits)
      if (only_leads_back(*exit, *loop)) overlooked.insert(exit);
  }
  for (BasicBlock* block : overlooked) {
    Instruction* end = branch_never_taken(*block);
    Type* result = function.getReturnType();
    ReplaceInstWithInst(
        end, ReturnInst::Create(function.getContext(), result->isVoidTy() ? nullptr : Constant::getNullValue(result)));
  }
}

void add_shortcuts(Function& function) {
  const DominatorTree dominators(function);
  const LoopInfo loops(dominators);
  SetVector<std::pair<BasicBlock*, BasicBlock*>> shortcuts;
  for (const Loop* loop : loops.getLoopsInPreorder()) {
    SmallVector<BasicBlock*> exiting;
    loop->getExitingBlocks(exiting);
    for (BasicBlock* block : exiting)
      if (is_far_from_start(*block, *loop))
        for (BasicBlock* following : successors(block))
          if (loop->contains(following) && !following->isEHPad()) shortcuts.insert({following, loop->getHeader()});
  }
  for (auto [from, start] : shortcuts) {
    Instruction* end = branch_never_taken(*from);
    for (PHINode& phi : start->phis()) phi.addIncoming(Constant::getNullValue(phi.getType()), end->getParent());
    ReplaceInstWithInst(end, BranchInst::Create(start));
  }
}

void remove_ways_out(Module& module) {
  for (CallBase* call : calls_in(module))
    if (called_name(*call) == kNever) replace_call(*call);
}

}  // namespace guard
