// A trilinear hexahedron in terms of its modes: sums over the eight corners, weighted by products of the corner's
// signs (xi, eta, zeta). Volumes, face areas and hourglass patterns are all short expressions in them.
#pragma once

#include "blocks.h"

struct Modes {
  Vec3 xi, eta, zeta;
  Vec3 eta_zeta, xi_zeta, xi_eta, xi_eta_zeta;  // the four hourglass patterns
};

// The four node rows around a row of zones, named by (eta, zeta). Elements 0 and 1 of each are xi = -1 and +1.
template <class Block>
struct Corners {
  Block *low_low, *high_low, *low_high, *high_high;
};

// The modes of one face xi = constant.
struct FaceModes {
  Vec3 sum, eta, zeta, eta_zeta;
};

INLINE FaceModes face_modes(Vec3 low_low, Vec3 high_low, Vec3 low_high, Vec3 high_high) {
  const Vec3 bottom = high_low + low_low, bottom_eta = high_low - low_low;
  const Vec3 top = high_high + low_high, top_eta = high_high - low_high;
  return {top + bottom, top_eta + bottom_eta, top - bottom, top_eta - bottom_eta};
}

template <VectorLanes NodeBlock::* Field>
INLINE Modes gather_modes(Corners<const NodeBlock> c, long lane) {
  const FaceModes low = face_modes((c.low_low[0].*Field)[lane], (c.high_low[0].*Field)[lane],
                                   (c.low_high[0].*Field)[lane], (c.high_high[0].*Field)[lane]);
  const FaceModes high = face_modes((c.low_low[1].*Field)[lane], (c.high_low[1].*Field)[lane],
                                    (c.low_high[1].*Field)[lane], (c.high_high[1].*Field)[lane]);
  return {high.sum - low.sum,   high.eta + low.eta, high.zeta + low.zeta,        high.eta_zeta + low.eta_zeta,
          high.zeta - low.zeta, high.eta - low.eta, high.eta_zeta - low.eta_zeta};
}

INLINE void add_to_face(Corners<VectorLanes> c, int face, long lane, FaceModes f) {
  const Vec3 bottom = f.sum - f.zeta, bottom_eta = f.eta - f.eta_zeta;
  const Vec3 top = f.sum + f.zeta, top_eta = f.eta + f.eta_zeta;
  c.low_low[face].add(lane, bottom - bottom_eta);
  c.high_low[face].add(lane, bottom + bottom_eta);
  c.low_high[face].add(lane, top - top_eta);
  c.high_high[face].add(lane, top + top_eta);
}

// Gives each corner the sum of the modes, weighted by that corner's signs.
INLINE void add_to_corners(Corners<VectorLanes> c, long lane, Modes m) {
  add_to_face(c, 0, lane, {-m.xi, m.eta - m.xi_eta, m.zeta - m.xi_zeta, m.eta_zeta - m.xi_eta_zeta});
  add_to_face(c, 1, lane, {m.xi, m.eta + m.xi_eta, m.zeta + m.xi_zeta, m.eta_zeta + m.xi_eta_zeta});
}

// One vector for each logical direction.
struct Triad {
  Vec3 xi, eta, zeta;
};

// 16 times the area vectors of the zone's three mid-planes.
INLINE Triad mid_areas(Vec3 xi, Vec3 eta, Vec3 zeta) { return {cross(eta, zeta), cross(zeta, xi), cross(xi, eta)}; }

// What distortion adds to mid_areas to give 16 times the mean area vector of two opposite faces.
INLINE Triad warp_areas(Modes x) {
  return {cross(x.xi_eta, x.xi_zeta), cross(x.eta_zeta, x.xi_eta), cross(x.xi_zeta, x.eta_zeta)};
}

INLINE double volume_of(Modes x) {
  const Triad warp = warp_areas(x);
  const double distortion = dot(x.xi, warp.xi) + dot(x.eta, warp.eta) + dot(x.zeta, warp.zeta);
  return (dot(x.xi, cross(x.eta, x.zeta)) + (1.0 / 3) * distortion) * (1.0 / 64);
}

// 192 times the modes of g_a, the gradient of the volume with respect to corner a. Its xi_eta_zeta mode is zero.
INLINE Modes scaled_volume_gradient(Modes x) {
  const Triad mid = mid_areas(x.xi, x.eta, x.zeta), warp = warp_areas(x);
  return {3 * mid.xi + warp.xi,
          3 * mid.eta + warp.eta,
          3 * mid.zeta + warp.zeta,
          cross(x.xi_eta, x.eta) + cross(x.zeta, x.xi_zeta),
          cross(x.xi, x.xi_eta) + cross(x.eta_zeta, x.zeta),
          cross(x.xi_zeta, x.xi) + cross(x.eta, x.eta_zeta),
          {0, 0, 0}};
}
constexpr double kVolumeGradientScale = 192;

INLINE double largest_face_area_squared(Modes x) {
  const auto of_opposite_faces = [](Vec3 a, Vec3 a_change, Vec3 b, Vec3 b_change) __attribute__((always_inline)) {
    return larger(norm_squared(cross(a + a_change, b + b_change)), norm_squared(cross(a - a_change, b - b_change)));
  };
  const double xi = of_opposite_faces(x.eta, x.xi_eta, x.zeta, x.xi_zeta);
  const double eta = of_opposite_faces(x.zeta, x.eta_zeta, x.xi, x.xi_eta);
  const double zeta = of_opposite_faces(x.xi, x.xi_zeta, x.eta, x.eta_zeta);
  return larger(xi, larger(eta, zeta)) * (1.0 / 256);
}
