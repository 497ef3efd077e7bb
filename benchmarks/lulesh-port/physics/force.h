// Pressure and hourglass forces of a block of zones, added to its corner nodes.
#pragma once

#include "hexahedron.h"

constexpr double kHourglassCoefficient = 0.03;

// Flanagan-Belytschko: resists the part of the hourglass velocity that no linear velocity field explains.
INLINE Modes hourglass_force(Modes x, Modes u, double volume, double stiffness) {
  const Modes g = scaled_volume_gradient(x);
  const double scale = 1 / (kVolumeGradientScale * volume);
  const Mat3 velocity_gradient =
      scale * (outer(u.xi, g.xi) + outer(u.eta, g.eta) + outer(u.zeta, g.zeta) + outer(u.eta_zeta, g.eta_zeta) +
               outer(u.xi_zeta, g.xi_zeta) + outer(u.xi_eta, g.xi_eta));
  const Vec3 eta_zeta = stiffness * (velocity_gradient * x.eta_zeta - u.eta_zeta);
  const Vec3 xi_zeta = stiffness * (velocity_gradient * x.xi_zeta - u.xi_zeta);
  const Vec3 xi_eta = stiffness * (velocity_gradient * x.xi_eta - u.xi_eta);
  const Vec3 xi_eta_zeta = stiffness * (velocity_gradient * x.xi_eta_zeta - u.xi_eta_zeta);
  const Mat3 reaction = -scale * (outer(eta_zeta, x.eta_zeta) + outer(xi_zeta, x.xi_zeta) + outer(xi_eta, x.xi_eta) +
                                  outer(xi_eta_zeta, x.xi_eta_zeta));
  return {reaction * g.xi,
          reaction * g.eta,
          reaction * g.zeta,
          reaction * g.eta_zeta + eta_zeta,
          reaction * g.xi_zeta + xi_zeta,
          reaction * g.xi_eta + xi_eta,
          xi_eta_zeta};
}

template <Use use>
void add_zone_forces(const StepConstants* __restrict step, const ZoneBlock* __restrict zones,
                     const NodeBlock* __restrict low_low, const NodeBlock* __restrict high_low,
                     const NodeBlock* __restrict low_high, const NodeBlock* __restrict high_high,
                     VectorLanes* __restrict force_low_low, VectorLanes* __restrict force_high_low,
                     VectorLanes* __restrict force_low_high, VectorLanes* __restrict force_high_high) {
  const Corners<const NodeBlock> nodes{low_low, high_low, low_high, high_high};
  const double zone_volume = step->zone_volume;
  const double stiffness = kHourglassCoefficient * step->edge * step->edge;
  FOR_EACH_LANE(lane) {
    const Modes x = gather_modes<&NodeBlock::position>(nodes, lane);
    const Modes u = gather_modes<&NodeBlock::velocity>(nodes, lane);
    Modes force = hourglass_force(x, u, zone_volume * zones->volume[lane], stiffness * zones->damping[lane]);

    // A quarter of stress times area from each of a corner's three faces; only the linear modes survive the sum.
    const Triad mid = mid_areas(x.xi, x.eta, x.zeta), warp = warp_areas(x);
    const double stress = zones->stress[lane] * (1.0 / 64);
    force.xi = force.xi + stress * (mid.xi + warp.xi);
    force.eta = force.eta + stress * (mid.eta + warp.eta);
    force.zeta = force.zeta + stress * (mid.zeta + warp.zeta);
    add_to_corners({force_low_low, force_high_low, force_low_high, force_high_high}, lane, force);
  }
}

template <Use use>
void clear_forces(VectorLanes* __restrict force) {
  FOR_EACH_LANE(lane) force->set(lane, {0, 0, 0});
}
