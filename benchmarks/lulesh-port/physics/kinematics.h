// Volume, divergence and directional velocity slopes of a block of zones, at the new positions.
#pragma once

#include "hexahedron.h"

constexpr double kGuard = 1e-36;

// trace(W J^-1) at the mid-step positions.
INLINE double divergence_of(Modes x, Modes u, double dt, bool is_zone) {
  const Vec3 xi = x.xi - 0.5 * dt * u.xi;
  const Triad area = mid_areas(xi, x.eta - 0.5 * dt * u.eta, x.zeta - 0.5 * dt * u.zeta);
  const double flux = dot(u.xi, area.xi) + dot(u.eta, area.eta) + dot(u.zeta, area.zeta);
  return pick(is_zone, flux / dot(xi, area.xi), 0.0);
}

struct Compression {
  double slope;  // k_d
  double jump;   // j_d
};

INLINE Compression compression_along(Vec3 mid_area, Vec3 velocity_mode, double inverse_volume, bool compressing) {
  const double flux = dot(mid_area, velocity_mode) * (1.0 / 64);
  // In k_d l_d the volume cancels.
  const double jump = flux / square_root(norm_squared(mid_area) * (1.0 / 256) + kGuard);
  return {flux * inverse_volume, pick(compressing & (jump < 0), jump, 0.0)};
}

// No derivative flows through `rates`. The adjoint needs only the divergence's sign, and reads that back from them.
template <Use use>
void measure_zones(const StepConstants* __restrict step, const ColumnConstants* __restrict column,
                   const NodeBlock* __restrict low_low, const NodeBlock* __restrict high_low,
                   const NodeBlock* __restrict low_high, const NodeBlock* __restrict high_high,
                   StrainBlock* __restrict strain, Lanes* __restrict slope_xi, Lanes* __restrict slope_eta,
                   Lanes* __restrict slope_zeta, RateBlock* __restrict rates) {
  const Corners<const NodeBlock> nodes{low_low, high_low, low_high, high_high};
  const double dt = step->dt, inverse_zone_volume = 1 / step->zone_volume, zone_volume = step->zone_volume;
  FOR_EACH_LANE(lane) {
    const Modes x = gather_modes<&NodeBlock::position>(nodes, lane);
    const Modes u = gather_modes<&NodeBlock::velocity>(nodes, lane);
    // Padding keeps its volume and has no slopes, so it stays cold and pushes on nothing.
    const bool is_zone = column->is_zone[lane] != 0;
    const double volume = pick(is_zone, volume_of(x), zone_volume);
    const double inverse_volume = column->is_zone[lane] / (volume + kGuard);
    const double divergence = use == Use::kRun ? divergence_of(x, u, dt, is_zone) : rates->divergence[lane];
    const bool compressing = is_zone & (divergence <= 0);

    const Triad area = mid_areas(x.xi, x.eta, x.zeta);
    const Compression xi = compression_along(area.xi, u.xi, inverse_volume, compressing);
    const Compression eta = compression_along(area.eta, u.eta, inverse_volume, compressing);
    const Compression zeta = compression_along(area.zeta, u.zeta, inverse_volume, compressing);
    strain->volume[lane] = volume * inverse_zone_volume;
    strain->jump.set(lane, {xi.jump, eta.jump, zeta.jump});
    (*slope_xi)[lane] = xi.slope;
    (*slope_eta)[lane] = eta.slope;
    (*slope_zeta)[lane] = zeta.slope;
    if constexpr (use == Use::kRun) {
      rates->divergence[lane] = divergence;
      rates->inverse_length_squared[lane] = largest_face_area_squared(x) * inverse_volume * inverse_volume;
    }
  }
}
