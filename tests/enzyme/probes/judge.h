// Differentiates a probe's f with Enzyme, and compares every derivative with a central difference.
//
// Under MPI, each rank has its own x, and the function that is differentiated is the sum of f over the ranks.
// FORWARD chooses forward mode. The last line of the output is "right" or "wrong", with the largest error.
#pragma once

#include <enzyme.h>

#include <cmath>
#include <cstdio>

#if WITH_MPI
#include <mpi.h>
#endif

#ifndef STEP
#define STEP 1e-6
#define TOLERANCE 1e-6
#endif

constexpr int N = 24;
// A race shows only now and then.
constexpr int kRounds = 20;

// c is passed as enzyme_const.
double f(const double* x, double* c, int n, int rank, int ranks);

static double constants[N];

// Unlike a plain sum, this changes if two values swap places.
static inline double weighted(const double* y, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += (1 + 0.1 * i) * y[i];
  return sum;
}

static double over_ranks(double value) {
#if WITH_MPI
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
#endif
  return value;
}

// Fills `slopes` with the derivatives by this rank's x.
static void differentiate(const double* x, double* slopes, int n, int rank, int ranks) {
#if FORWARD
  for (int owner = 0; owner < ranks; owner++)
    for (int i = 0; i < n; i++) {
      double direction[N] = {};
      direction[i] = owner == rank;
      const double slope = over_ranks(
          __enzyme_fwddiff<double>((void*)f, enzyme_dup, x, direction, enzyme_const, constants, n, rank, ranks));
      if (owner == rank) slopes[i] = slope;
    }
#else
  __enzyme_autodiff<void>((void*)f, enzyme_dup, x, slopes, enzyme_const, constants, n, rank, ranks);
#endif
}

int main(int argc, char** argv) {
  int rank = 0, ranks = 1;
#if WITH_MPI
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#endif
  // Not known while compiling, as in a real program.
  const int n = N - (argc > 99);
  double x[N], expected[N], worst = 0;
  for (int i = 0; i < n; i++) x[i] = 1 + 0.7 * std::sin(1.7 * i + 2.3 * rank + 0.4), constants[i] = 2 + i;

  for (int owner = 0; owner < ranks; owner++)
    for (int i = 0; i < n; i++) {
      const double at = x[i], step = STEP;
      x[i] = at + step * (owner == rank);
      const double above = over_ranks(f(x, constants, n, rank, ranks));
      x[i] = at - step * (owner == rank);
      const double below = over_ranks(f(x, constants, n, rank, ranks));
      x[i] = at;
      if (owner == rank) expected[i] = (above - below) / (2 * step);
    }

  double largest = 0;
  for (int i = 0; i < n; i++) largest = std::fmax(largest, std::fabs(expected[i]));
  largest = over_ranks(largest);
  for (int round = 0; round < (FORWARD ? 2 : kRounds); round++) {
    double slopes[N] = {};
    differentiate(x, slopes, n, rank, ranks);
    for (int i = 0; i < n; i++) {
      const double error = std::fabs(slopes[i] - expected[i]) / largest;
      worst = std::isnan(error) ? INFINITY : std::fmax(worst, error);
    }
  }
  // A function with no slope at all would prove nothing, and gives NaN above.
  worst = over_ranks(worst);
  if (rank == 0) std::printf("%s %.1e\n", worst < TOLERANCE ? "right" : "wrong", worst);
#if WITH_MPI
  MPI_Finalize();
#endif
}
