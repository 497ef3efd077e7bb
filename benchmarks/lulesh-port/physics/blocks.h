// The unit of storage and of work: a block of kLanes zones or nodes, one short array per field.
//
// A mesh row is cut into kLanes equal runs, and block b holds item b of every run. A neighbour in any direction is
// then the same lane of another block, so no kernel, and no kernel's adjoint, has a dependence between lanes.
#pragma once

#include "vec3.h"

constexpr int kLanes = 8;

// Every kernel is a template on `Use use`: the cycle runs one instance, and Enzyme differentiates the other.
enum class Use { kRun, kDifferentiate };

// The differentiated instance counts down so that its adjoint counts up, and needs no shuffles to reverse the lanes.
// Unrolled, the loop would reach Enzyme and the vectoriser as eight scalar copies.
#define FOR_EACH_LANE(lane)                                                                 \
  _Pragma("clang loop unroll(disable)") for (long lane = use == Use::kRun ? 0 : kLanes - 1; \
                                             0 <= lane && lane < kLanes; lane += use == Use::kRun ? 1 : -1)

struct alignas(kLanes * sizeof(double)) Lanes {
  double value[kLanes];
  INLINE double operator[](long lane) const { return value[lane]; }
  INLINE double& operator[](long lane) { return value[lane]; }
};

struct VectorLanes {
  Lanes x, y, z;
  INLINE Vec3 operator[](long lane) const { return {x[lane], y[lane], z[lane]}; }
  INLINE void set(long lane, Vec3 v) {
    x[lane] = v.x;
    y[lane] = v.y;
    z[lane] = v.z;
  }
  INLINE void add(long lane, Vec3 v) { set(lane, (*this)[lane] + v); }
};

struct NodeBlock {
  VectorLanes position, velocity;
};

// Later cycles use p and q only as their sum, and the sound speed c only to damp hourglass modes.
struct ZoneBlock {
  Lanes energy;
  Lanes stress;   // p + q
  Lanes volume;   // v, relative to the initial volume
  Lanes damping;  // c v^(-1/3)
};

// What the kinematics hand to the energy update, besides the velocity slopes k_d that neighbours read too.
struct StrainBlock {
  Lanes volume;      // v', before its cut-off
  VectorLanes jump;  // j_d for the three logical directions; 0 in an expanding zone
};

// Base of what no derivative flows through: constants, and the inputs of the time-step control.
struct Passive {};

struct StepConstants : Passive {
  double dt;
  double edge;         // h
  double zone_volume;  // h^3, which is also a zone's mass
};

// Constants of the blocks at one place in a row.
struct ColumnConstants : Passive {
  Lanes is_zone;       // 1, or 0 in the padding that fills the last runs
  Lanes inverse_mass;  // of a node away from the y and z boundaries; 0 in the padding
  Lanes moves_in_x;    // 1, or 0 on the symmetry plane
};

// Constants of the nodes at one y, or at one z.
struct LayerConstants : Passive {
  double inverse_mass_factor;  // 2 on the boundary of the whole mesh, where half of the zones are missing
  double moves_across;         // 1, or 0 on the symmetry plane
};

struct RateBlock : Passive {
  Lanes divergence;              // D
  Lanes inverse_length_squared;  // 1 / L^2
};

// Running maxima over the zones that one thread has updated in this cycle.
struct Extremes : Passive {
  Lanes courant_rate_squared;  // 1 / dt_c^2
  Lanes divergence;            // |D|
  Lanes viscosity;             // q
  Lanes collapsed;             // 1 if a volume was not positive
};
