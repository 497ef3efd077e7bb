// v^(-1/3) in plain arithmetic: a call to libm's cbrt would keep the loop around it scalar.
#pragma once

#include "blocks.h"

// Accurate to a few units in the last place for 2^-48 <= v < 2^48.
template <Use use>
INLINE double inverse_cube_root(double v) {
  // Scale v into [1, 8) by powers of 8, and the result by the matching powers of 2.
  const bool is_small = v < 1;
  double reduced = v * pick(is_small, 0x1p48, 1.0), scale = pick(is_small, 0x1p16, 1.0);
  const auto reduce_by_cube_of = [&](double root) __attribute__((always_inline)) {
    const double cube = root * root * root;
    const bool fits = reduced >= cube;
    reduced *= pick(fits, 1 / cube, 1.0);
    scale *= pick(fits, 1 / root, 1.0);
  };
  reduce_by_cube_of(256);
  reduce_by_cube_of(16);
  reduce_by_cube_of(4);
  reduce_by_cube_of(2);

  // A cubic fit, good to 3 %, then two steps of fourth order from the series of (1 - error)^(-1/3).
  double root = 1.2053 + reduced * (-0.26764 + reduced * (0.038675 - reduced * 0.0020386));
  const auto refine = [&]() __attribute__((always_inline)) {
    const double error = 1 - (reduced * root) * (root * root);
    root += (root * error) * (1.0 / 3 + error * (2.0 / 9 + error * (14.0 / 81)));
  };
  refine();
  // The last step alone has the root's derivative, to rounding. None flows back through an integer.
  if constexpr (use == Use::kDifferentiate) root = static_cast<int>(root * 0x1p30) * 0x1p-30;
  refine();
  return scale * root;
}
