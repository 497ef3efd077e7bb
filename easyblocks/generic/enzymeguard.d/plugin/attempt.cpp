#include "attempt.h"

#include "allocations.h"
#include "arithmetic.h"
#include "byte_types.h"
#include "child_process.h"
#include "constant_addresses.h"
#include "enzyme_errors.h"
#include "enzyme_library.h"
#include "indirect_calls.h"
#include "library_calls.h"
#include "loops.h"
#include "mpi_calls.h"
#include "openmp.h"
#include "private_copy.h"
#include "runtime.h"
#include "shadows.h"

namespace guard {
namespace {

// None of these passes changes what a function takes or returns.
constexpr StringLiteral kTidy =
    "always-inline,inferattrs,cgscc(inline,function-attrs,function(sroa,early-cse,instcombine,simplifycfg,sroa,"
    "loop-mssa(licm,loop-rotate),gvn,instcombine,simplifycfg,loop(indvars,loop-deletion),adce,simplifycfg))";
// What Enzyme's own plugin runs before it.
constexpr StringLiteral kBeforeEnzyme =
    "function(float2int,lower-constant-intrinsics,loop(loop-rotate,loop-deletion,loop-unroll-full)),always-inline,"
    "function(gvn,sroa)";
constexpr StringLiteral kOneEntryPerLoop = "function(lowerswitch,fix-irreducible)";

void ask_for_inlining(const DataFlow& flow) {
  for (Function* function : flow.functions()) {
    if (has_custom_rule(*function)) continue;
    function->removeFnAttr(Attribute::NoInline);
    function->addFnAttr(Attribute::AlwaysInline);
  }
}

// Rewrites the code until it holds nothing that Enzyme is known to get wrong, and returns its data flow.
std::unique_ptr<DataFlow> rewrite(Module& module, ArrayRef<Request> requests, const Strategy& strategy,
                                  const Passes& passes) {
  std::unique_ptr<DataFlow> flow;
  const auto analyse = [&](StringRef pipeline) {
    passes.run(module, pipeline);
    passes.run(module, "function(loop-simplify)");
    compute_addresses_at_run_time(module);
    flow = std::make_unique<DataFlow>(requests);
  };
  if (!strategy.is_simplified) passes.run(module, kTidy);
  if (choose_shims(module, true)) passes.run(module, kTidy);
  analyse(kBeforeEnzyme);
  bool needs_tidying = false;
  while (make_calls_direct(*flow) || substitute_routines(*flow)) {
    flow = std::make_unique<DataFlow>(requests);
    needs_tidying = true;
  }
  if (strategy.inlines_everything) ask_for_inlining(*flow);
  if (recognise_absolute_values(*flow)) needs_tidying = true;
  if (needs_tidying || strategy.inlines_everything) analyse(kTidy);

  if (prepare_parallel_regions(*flow, requests[0].is_forward(), strategy.uses_one_thread)) analyse(kTidy);
  if (any_of(module, jumps_into_loop)) analyse(kOneEntryPerLoop);
  if (pair_messages(*flow)) flow = std::make_unique<DataFlow>(requests);
  if (copy_through_temporaries(*flow)) flow = std::make_unique<DataFlow>(requests);
  return flow;
}

}  // namespace

void attempt(Module& module, std::vector<Request> requests, const Strategy& strategy, const Passes& passes) {
  catch_enzyme_errors(module.getContext());
  PrivateCopy copy(module, requests);
  for (Request& request : requests) request.wrap_declared_function();
  const uint64_t alignment = drop_alignments(module);
  std::unique_ptr<DataFlow> flow = rewrite(module, requests, strategy, passes);
  const bool is_forward = requests[0].is_forward();

  refuse_lost_derivatives(*flow);
  const bool checks_activity = strategy.checks_activity || flow->mixes_memory();
  refuse_unfollowable_calls(*flow);
  settle_external_calls(*flow);
  settle_unknown_callees(*flow);
  guard_messages(*flow, requests);
  for (const Request& request : requests) check_inputs_against_globals(*flow, request);
  // Otherwise Enzyme assumes that a call with constant arguments has no derivative.
  if (give_globals_shadows(*flow, requests)) EnzymeGlobalActivity = true;
  label_accesses(*flow);
  label_copies(*flow);
  if (!is_forward && prepare_for_unused_nans(*flow))
    for (Request& request : requests) request.add_marker("enzyme_strong_zero");
  for (Function* function : flow->functions()) {
    add_instead_of_subtracting(*function);
    if (is_forward) continue;
    keep_for_reverse_pass(*function);
    keep_stack(*function);
    add_ways_out(*function);
    add_shortcuts(*function);
  }
  if (checks_activity)
    for (Request& request : requests) request.add_marker("enzyme_runtime_activity");

  copy.keep_only_called_code(requests);
  copy.separate_addresses(requests);
  // The parent optimises the derivative, but Enzyme's pass for OpenMP is part of its own optimising.
  if (EnzymeOMPOpt && !is_forward) EnzymePostOpt.addOccurrence(0, "enzyme-postopt", "1");
  // These two would shorten the tape, by filling an array again in the reverse pass, and by saving one once for a whole
  // loop. Both overlook some of what writes the array.
  EnzymeRematerialize = false;
  EnzymeLoopInvariantCache = false;
  if (strategy.saves_everything) EnzymeMinCutCache = false;
  passes.run(module, "enzyme");
  preserveNVVM(false, module);
  release_kept_memory(module);
  remove_ways_out(module);
  restore_parallel_regions(module);
  restore_alignment(module, alignment);
  link_support(module);
  end_child(Outcome::kDone, copy.finish());
}

}  // namespace guard
