// New velocities and positions of a block of nodes.
#pragma once

#include "blocks.h"

template <Use use>
void move_nodes(const StepConstants* __restrict step, const ColumnConstants* __restrict column,
                const LayerConstants* __restrict at_y, const LayerConstants* __restrict at_z,
                const VectorLanes* __restrict force, const NodeBlock* __restrict before, NodeBlock* __restrict after) {
  const double dt = step->dt;
  const double row_factor = dt * at_y->inverse_mass_factor * at_z->inverse_mass_factor;
  const double moves_in_y = at_y->moves_across, moves_in_z = at_z->moves_across;
  FOR_EACH_LANE(lane) {
    const Vec3 kick = (row_factor * column->inverse_mass[lane]) * (*force)[lane];
    const Vec3 old = before->velocity[lane];
    const Vec3 velocity{cut(old.x + column->moves_in_x[lane] * kick.x), cut(old.y + moves_in_y * kick.y),
                        cut(old.z + moves_in_z * kick.z)};
    after->position.set(lane, before->position[lane] + dt * velocity);
    after->velocity.set(lane, velocity);
  }
}
