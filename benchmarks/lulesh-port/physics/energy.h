// Artificial viscosity, the equation of state and the energy update of a block of zones.
#pragma once

#include "cube_root.h"
#include "kinematics.h"

constexpr double kGammaMinusOne = 2.0 / 3;
constexpr double kLinearViscosity = 0.5;
constexpr double kQuadraticViscosity = 2.0 / 3;
constexpr double kCourantViscosityFactor = 256;

// The monotonic limiter phi_d.
INLINE double limiter(double below, double own, double above) {
  const double inverse = 1 / (own + kGuard);
  const double low = below * inverse, high = above * inverse;
  return smaller(larger(smaller(0.5 * (low + high), 2 * smaller(low, high)), 0.0), 1.0);
}

INLINE double floor_energy(double energy) { return larger(energy, -1e15); }
INLINE double clamp_volume(double volume) { return smaller(larger(volume, 1e-9), 1e9); }

struct GasState {
  double pressure, sound_speed, viscosity;
};

// The two viscosity terms qL and qQ; both 0 in a zone that grew.
struct Viscosity {
  double linear, quadratic;
};

INLINE GasState gas_state(double energy, double volume, double density, Viscosity q) {
  constexpr double kLeastRadicand = 1.111111e-37;
  const double pressure = larger(cut(kGammaMinusOne * density * energy), 0.0);
  const double radicand = kGammaMinusOne * (energy + volume * pressure);
  // The root is taken of a positive number even where it is not used: its slope at 0 would put NaN in the adjoint.
  const double root = square_root(larger(radicand, kLeastRadicand));
  const double sound_speed = pick(radicand <= kLeastRadicand, 3.333333e-19, root);
  return {pressure, sound_speed, sound_speed * q.linear + q.quadratic};
}

INLINE void raise_to(double& maximum, double value) { maximum = larger(value, maximum); }

INLINE void track_extremes(Extremes* extremes, const RateBlock* rates, long lane, double volume, GasState gas) {
  const double divergence = rates->divergence[lane], inflow = smaller(divergence, 0.0);
  const double rate_squared = gas.sound_speed * gas.sound_speed * rates->inverse_length_squared[lane] +
                              kCourantViscosityFactor * inflow * inflow;
  raise_to(extremes->courant_rate_squared[lane], pick(divergence != 0, rate_squared, 0.0));
  raise_to(extremes->divergence[lane], magnitude(divergence));
  raise_to(extremes->viscosity[lane], gas.viscosity);
  raise_to(extremes->collapsed[lane], pick(volume > 0, 0.0, 1.0));
}

// `slope_xi` points at three blocks: below, own and above. Only the time-step control reads `extremes`, so the
// adjoint's recomputation leaves them out.
template <Use use>
void update_energy(const StrainBlock* __restrict strain, const Lanes* __restrict slope_xi,
                   const Lanes* __restrict eta_below, const Lanes* __restrict eta_own,
                   const Lanes* __restrict eta_above, const Lanes* __restrict zeta_below,
                   const Lanes* __restrict zeta_own, const Lanes* __restrict zeta_above,
                   const ZoneBlock* __restrict before, ZoneBlock* __restrict after, const RateBlock* __restrict rates,
                   Extremes* __restrict extremes) {
  FOR_EACH_LANE(lane) {
    const double new_volume = strain->volume[lane], change = new_volume - before->volume[lane];
    const double volume = clamp_volume(new_volume), density = 1 / volume;
    const double mid_volume = volume - 0.5 * change;

    const Vec3 phi{limiter(slope_xi[0][lane], slope_xi[1][lane], slope_xi[2][lane]),
                   limiter((*eta_below)[lane], (*eta_own)[lane], (*eta_above)[lane]),
                   limiter((*zeta_below)[lane], (*zeta_own)[lane], (*zeta_above)[lane])};
    const Vec3 jump = strain->jump[lane];
    const Vec3 smooth{jump.x * phi.x, jump.y * phi.y, jump.z * phi.z};
    const Vec3 rough = jump - smooth;
    const double viscous_density = pick(change > 0, 0.0, density);
    const Viscosity q{-kLinearViscosity * viscous_density * (rough.x + rough.y + rough.z),
                      kQuadraticViscosity * viscous_density * dot(rough, jump + smooth)};

    const double stress0 = before->stress[lane];
    const double energy1 = floor_energy(before->energy[lane] - 0.5 * change * stress0);
    const GasState gas1 = gas_state(energy1, mid_volume, 1 / mid_volume, q);
    const double stress1 = gas1.pressure + gas1.viscosity;
    const double energy2 = floor_energy(cut(energy1 + 0.5 * change * (3 * stress0 - 4 * stress1)));
    const GasState gas2 = gas_state(energy2, volume, density, q);
    const double stress2 = gas2.pressure + gas2.viscosity;
    const double energy = floor_energy(cut(energy2 - (1.0 / 6) * change * (7 * stress0 - 8 * stress1 + stress2)));
    const GasState gas = gas_state(energy, volume, density, q);

    after->energy[lane] = energy;
    after->stress[lane] = gas.pressure + cut(gas.viscosity);
    const double stored_volume = pick(magnitude(new_volume - 1) < 1e-10, 1.0, new_volume);
    after->volume[lane] = stored_volume;
    after->damping[lane] = gas.sound_speed * inverse_cube_root<use>(stored_volume);
    if constexpr (use == Use::kRun) track_extremes(extremes, rates, lane, new_volume, gas);
  }
}
