// A block kernel is longer than a core can look ahead, so without a hint each call would wait for memory.
#pragma once

#include <cstdint>
#include <type_traits>

#include "../physics/blocks.h"

constexpr long kPrefetchDistance = 8;  // in blocks

// `Direction` is +1 for the cycle and -1 for its adjoint, which visits the blocks backwards.
template <long Direction, class Block>
INLINE void prefetch_ahead(const Block* block) {
  // Of the passive data, only the rates are too large to stay in cache.
  if constexpr (!std::is_base_of_v<Passive, Block> || std::is_same_v<Block, RateBlock>) {
    // As an integer, since the address may lie outside the array.
    const auto address = reinterpret_cast<std::uintptr_t>(block) + Direction * kPrefetchDistance * long{sizeof(Block)};
    for (std::size_t offset = 0; offset < sizeof(Block); offset += sizeof(Lanes))
      __builtin_prefetch(reinterpret_cast<const void*>(address + offset));
  }
}

template <auto Kernel, class... Block>
INLINE void prefetch_and_run(Block*... blocks) {
  (prefetch_ahead<+1>(blocks), ...);
  Kernel(blocks...);
}
