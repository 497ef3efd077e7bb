// Where a rank's zones and nodes lie in their arrays of blocks.
#pragma once

#include "../physics/blocks.h"

struct Layout {
  long size;     // zones along each edge
  long columns;  // blocks in a row of zones, which is the length of one lane's run

  static Layout of_size(long size) { return {size, (size + kLanes - 1) / kLanes}; }

  INLINE long zone(long column, long j, long k) const { return (k * size + j) * columns + column; }
  INLINE long node(long column, long j, long k) const { return (k * (size + 1) + j) * (columns + 1) + column; }
  // Slopes have one layer of ghosts, at index -1 and past the end, along their own direction.
  INLINE long slope_xi(long column, long j, long k) const { return (k * size + j) * (columns + 2) + column + 1; }
  INLINE long slope_eta(long column, long j, long k) const { return (k * (size + 2) + j + 1) * columns + column; }
  INLINE long slope_zeta(long column, long j, long k) const { return zone(column, j, k + 1); }

  INLINE long index_in_row(long column, long lane) const { return lane * columns + column; }
  INLINE long column_of_zone(long i) const { return i % columns; }
  INLINE long lane_of_zone(long i) const { return i / columns; }

  long zone_blocks() const { return zone(0, 0, size); }
  long node_blocks() const { return node(0, 0, size + 1); }
  long slope_xi_blocks() const { return size * size * (columns + 2); }
  long slope_blocks() const { return (size + 2) * size * columns; }
  // Doubles in the longest message: the forces on a plane of node blocks.
  long message_length() const { return 3 * kLanes * (columns + 1) * (size + 1); }
};
