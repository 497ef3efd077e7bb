// The rules that kernels.h declares. None holds a derivative: the reverse half asks Enzyme for the kernel's.
#include <type_traits>

#include "kernels.h"

namespace {

// The type of a kernel's argument gives its role: passive, input (const) or output.
template <class Block>
INLINE auto with_activity(Block* value, Block* adjoint) {
  if constexpr (std::is_base_of_v<Passive, Block>)
    return std::make_tuple(enzyme_const, value);
  else if constexpr (std::is_const_v<Block>)
    return std::make_tuple(enzyme_dup, value, adjoint);
  else
    return std::make_tuple(enzyme_dupnoneed, value, adjoint);
}

// The reverse half never touches an output's value, nor a passive argument's adjoint.
template <class Block>
INLINE void prefetch_for_reverse(Block* value, Block* adjoint) {
  constexpr bool is_passive = std::is_base_of_v<Passive, Block>;
  if constexpr (is_passive || std::is_const_v<Block>) prefetch_ahead<-1>(value);
  if constexpr (!is_passive) prefetch_ahead<-1>(adjoint);
}

template <auto Kernel, class Slots, std::size_t... Index>
INLINE void call_without_adjoints(Slots slots, std::index_sequence<Index...>) {
  prefetch_and_run<Kernel>(std::get<2 * Index>(slots)...);
}

template <auto Kernel, class Slots, std::size_t... Index>
INLINE void differentiate(Slots slots, std::index_sequence<Index...>) {
  (prefetch_for_reverse(std::get<2 * Index>(slots), std::get<2 * Index + 1>(slots)), ...);
  std::apply([](auto... arguments) { __enzyme_autodiff(reinterpret_cast<void*>(Kernel), arguments...); },
             std::tuple_cat(with_activity(std::get<2 * Index>(slots), std::get<2 * Index + 1>(slots))...));
}

}  // namespace

#define RULE_MEMBER                                                               \
  template <auto Primal, auto Recomputed, class... Argument, std::size_t... Slot> \
  void Rule<Primal, Recomputed, std::tuple<Argument...>, std::index_sequence<Slot...>>

RULE_MEMBER::run(Argument... arguments) { prefetch_and_run<Primal>(arguments...); }

RULE_MEMBER::forward(std::tuple_element_t<Slot / 2, std::tuple<Argument...>>... slots) {
  call_without_adjoints<Primal>(std::make_tuple(slots...), std::index_sequence_for<Argument...>{});
}

// Enzyme does not mark adjoints __restrict. Its code is inlined here, where they are, so that it can be vectorised.
RULE_MEMBER::reverse(std::tuple_element_t<Slot / 2, std::tuple<Argument...>> __restrict... slots) {
  differentiate<Recomputed>(std::make_tuple(slots...), std::index_sequence_for<Argument...>{});
}

#define DEFINE_RULE(Name, kernel) template struct RULE(kernel);
FOR_EACH_KERNEL(DEFINE_RULE)
