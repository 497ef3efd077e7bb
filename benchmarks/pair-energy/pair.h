// The Lennard-Jones energy of one particle, and its gradient by Enzyme. Host and GPU compile this same code.
#pragma once

#if defined(__CUDA__) || defined(__HIP__)
#define PAIR_FUNCTION __attribute__((device))
#else
#define PAIR_FUNCTION
#endif

constexpr int threadsPerBlock = 64;

// The energy of all the pairs that a particle at `own` is in, in units of the well's depth and the particle's size.
// `all` holds every x, then every y, then every z.
PAIR_FUNCTION inline double particleEnergy(const double *own, const double *all, int count, int self) {
  double energy = 0;
  for (int other = 0; other < count; ++other) {
    if (other == self) continue;
    const double x = own[0] - all[other], y = own[1] - all[count + other], z = own[2] - all[2 * count + other];
    const double inverse2 = 1 / (x * x + y * y + z * z);
    const double inverse6 = inverse2 * inverse2 * inverse2;
    energy += 4 * inverse6 * (inverse6 - 1);
  }
  return energy;
}

extern PAIR_FUNCTION int enzyme_const, enzyme_dup;
using EnergyFunction = double (*)(const double *, const double *, int, int);
PAIR_FUNCTION void __enzyme_autodiff(EnergyFunction, int, const double *, double *, int, const double *, int, int, int,
                                     int);

PAIR_FUNCTION inline void storeEnergy(const double *all, int count, int self, double *energies) {
  const double own[3] = {all[self], all[count + self], all[2 * count + self]};
  energies[self] = particleEnergy(own, all, count, self);
}

// Only the pairs that a particle is in depend on where it is, so this is its part of the total energy's gradient.
// Each thread writes its own three numbers, and none needs an atomic operation.
PAIR_FUNCTION inline void storeGradient(const double *all, int count, int self, double *gradient) {
  const double own[3] = {all[self], all[count + self], all[2 * count + self]};
  double derivative[3] = {0, 0, 0};
  __enzyme_autodiff(particleEnergy, enzyme_dup, own, derivative, enzyme_const, all, enzyme_const, count, enzyme_const,
                    self);
  for (int axis = 0; axis < 3; ++axis) gradient[axis * count + self] = derivative[axis];
}
