// Enzyme saves a value for the reverse pass only if a later store may overwrite it, and asks LLVM whether one does.
// LLVM's answers hold within one iteration of a loop: u[i] is not u[i + 1], and u is not v until they are swapped.
// Enzyme's library calls these two functions by name, so the definitions here take the place of its own.
#include <dlfcn.h>
#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/TargetLibraryInfo.h>

#include "child_process.h"
#include "enzyme_library.h"
#include "messages.h"

namespace guard {
namespace {

#if LLVM_VERSION_MAJOR < 16
template <class Analysis>
using AliasAnalysisBase = AAResultBase<Analysis>;
#else
template <class Analysis>
using AliasAnalysisBase = AAResultBase;
#endif

// Gives those of LLVM's answers that hold between any two iterations.
class AcrossIterations : public AliasAnalysisBase<AcrossIterations> {
 public:
  AcrossIterations(Function& function, AAResults& within) : within_(within) {
    for (auto component = scc_begin(&function); !component.isAtEnd(); ++component)
      if (component.hasCycle()) in_loops_.insert(component->begin(), component->end());
  }

  template <class... Rest>
  AliasResult alias(MemoryLocation one, MemoryLocation other, Rest&&...) {
    one = without_scopes(one);
    other = without_scopes(other);
    if (is_fixed(one.Ptr) || is_fixed(other.Ptr)) return within_.alias(one, other);
    if (are_different_members(one.AATags.TBAA, other.AATags.TBAA)) return AliasResult::NoAlias;
    for (const MemoryLocation& first : wholes_of(one))
      for (const MemoryLocation& second : wholes_of(other))
        if (!within_.isNoAlias(first, second)) return AliasResult::MayAlias;
    return AliasResult::NoAlias;
  }

  ModRefInfo getModRefInfo(const CallBase* call, const MemoryLocation& location, AAQueryInfo&) {
    if (is_fixed(location.Ptr)) return within_.getModRefInfo(call, without_scopes(location));
    bool writes = false, reads = false;
    for (const MemoryLocation& whole : wholes_of(without_scopes(location))) {
      const ModRefInfo effect = within_.getModRefInfo(call, whole);
      writes |= isModSet(effect);
      reads |= isRefSet(effect);
    }
    if (writes) return reads ? ModRefInfo::ModRef : ModRefInfo::Mod;
    return reads ? ModRefInfo::Ref : ModRefInfo::NoModRef;
  }

  ModRefInfo getModRefInfo(const CallBase*, const CallBase*, AAQueryInfo&) { return ModRefInfo::ModRef; }

  ModRefInfo getArgModRefInfo(const CallBase* call, unsigned number) { return within_.getArgModRefInfo(call, number); }

#if LLVM_VERSION_MAJOR < 16
  bool pointsToConstantMemory(const MemoryLocation& location, AAQueryInfo&, bool or_local) {
    return within_.pointsToConstantMemory(location, or_local);
  }

  template <class Callee>
  FunctionModRefBehavior getModRefBehavior(const Callee* callee) {
    return within_.getModRefBehavior(callee);
  }
#endif

 private:
  // What `restrict` promises in an inlined function holds for one call of it.
  static MemoryLocation without_scopes(MemoryLocation location) {
    location.AATags.Scope = location.AATags.NoAlias = nullptr;
    return location;
  }

  // Returns the whole of each piece of memory that the location may lie in.
  static SmallVector<MemoryLocation, 2> wholes_of(const MemoryLocation& location) {
    SmallVector<const Value*, 2> objects;
    getUnderlyingObjects(location.Ptr, objects, nullptr, 0);
    SmallVector<MemoryLocation, 2> wholes;
    for (const Value* object : objects) wholes.push_back(MemoryLocation::getBeforeOrAfter(object, location.AATags));
    return wholes;
  }

  // Returns whether a pointer has one value for the whole call.
  bool is_fixed(const Value* pointer) const {
    const auto* base = dyn_cast<Instruction>(pointer->stripInBoundsConstantOffsets());
    return !base || (isa<AllocaInst, LoadInst, CallBase>(base) && !in_loops_.count(base->getParent()));
  }

  AAResults& within_;
  SmallPtrSet<const BasicBlock*, 32> in_loops_;
};

}  // namespace
}  // namespace guard

using namespace llvm;

AAResults& PreProcessCache::getAAResultsFromFunction(Function* function) {
  static const auto own = reinterpret_cast<AAResults& (*)(PreProcessCache*, Function*)>(
      dlsym(RTLD_NEXT, "_ZN15PreProcessCache24getAAResultsFromFunctionEPN4llvm8FunctionE"));
  // Enzyme asks this as it begins on a function, which tells where it is if it crashes.
  if (guard::is_child()) guard::report_place(guard::place_of(function->front().front()));
  // Enzyme keeps these for as long as it runs, and the process ends soon after.
  auto* library = new TargetLibraryInfoImpl(Triple(function->getParent()->getTargetTriple()));
  auto* results = new AAResults(*new TargetLibraryInfo(*library, function));
  results->addAAResult(*new guard::AcrossIterations(*function, own(this, function)));
  return *results;
}

// Enzyme's own version goes on to compare the ranges that loops cover, and overlooks that an outer loop repeats them.
bool overwritesToMemoryReadBy(const TypeResults* types, AAResults& aliases, TargetLibraryInfo& library,
                              ScalarEvolution&, LoopInfo&, DominatorTree&, Instruction* reader, Instruction* writer,
                              Loop*) {
  return writesToMemoryReadBy(types, aliases, library, reader, writer);
}
