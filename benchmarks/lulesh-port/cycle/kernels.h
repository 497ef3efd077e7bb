// The block kernels as the stages call them: Name::run(pointers...).
//
// In a gradient executable each has a rule that makes Enzyme recompute it in the reverse pass instead of taping it.
// Left to itself, Enzyme would store every intermediate value and, inside OpenMP regions, add to adjoints atomically,
// which also keeps the loops scalar. Neither is needed here: see Fields in cycle.h, and sweep.h.
#pragma once

#include <tuple>
#include <utility>

#include "../physics/energy.h"
#include "../physics/force.h"
#include "../physics/kinematics.h"
#include "../physics/motion.h"
#include "prefetch.h"
#include "seams.h"

#define FOR_EACH_KERNEL(DO)                 \
  DO(ClearForces, clear_forces)             \
  DO(AddZoneForces, add_zone_forces)        \
  DO(SumForcesAtSeams, sum_forces_at_seams) \
  DO(MoveNodes, move_nodes)                 \
  DO(MeasureZones, measure_zones)           \
  DO(FillGhostAbove, fill_ghost_above)      \
  DO(FillGhostBelow, fill_ghost_below)      \
  DO(MirrorFirstLane, mirror_first_lane)    \
  DO(MirrorBlock, mirror_block)             \
  DO(UpdateEnergy, update_energy)

#if FORWARD

#define DECLARE_KERNEL(Name, kernel)                  \
  struct Name {                                       \
    template <class... Block>                         \
    static INLINE void run(Block*... blocks) {        \
      prefetch_and_run<kernel<Use::kRun>>(blocks...); \
    }                                                 \
  };

#else

// Enzyme calls both halves of a rule with each pointer followed by its adjoint: two slots for each argument.
template <class Function>
struct Signature;

template <class... Argument>
struct Signature<void(Argument...)> {
  using Arguments = std::tuple<Argument...>;
  using Slots = std::make_index_sequence<2 * sizeof...(Argument)>;
};

// Defined in rules.cpp: compiled once for all executables, and opaque to Enzyme where it differentiates the cycle.
template <auto Primal, auto Recomputed, class Arguments, class Slots>
struct Rule;

template <auto Primal, auto Recomputed, class... Argument, std::size_t... Slot>
struct Rule<Primal, Recomputed, std::tuple<Argument...>, std::index_sequence<Slot...>> {
  static void run(Argument...);
  static void forward(std::tuple_element_t<Slot / 2, std::tuple<Argument...>>...);
  static void reverse(std::tuple_element_t<Slot / 2, std::tuple<Argument...>> __restrict...);
};

#define RULE(kernel)                                                                                      \
  Rule<kernel<Use::kRun>, kernel<Use::kDifferentiate>, Signature<decltype(kernel<Use::kRun>)>::Arguments, \
       Signature<decltype(kernel<Use::kRun>)>::Slots>

#define DECLARE_KERNEL(Name, kernel)   \
  extern template struct RULE(kernel); \
  using Name = RULE(kernel);

extern int enzyme_const, enzyme_dup, enzyme_dupnoneed;
template <class... Arguments>
void __enzyme_autodiff(void* function, Arguments...);

#endif

FOR_EACH_KERNEL(DECLARE_KERNEL)
