#include "rod.h"

#include <mpi.h>

#include <cmath>
#include <memory>

static void step(const double* conductivity, const double* now, double* change, int cells) {
#pragma omp parallel for
  for (int i = 1; i <= cells; i++) change[i] = conductivity[i - 1] * (now[i - 1] - 2 * now[i] + now[i + 1]);
}

double misfit(const double* conductivity, int cells, int steps, int rank, int ranks) {
  const auto temperatures = std::make_unique<double[]>(cells + 2), changes = std::make_unique<double[]>(cells + 2);
  double *temperature = temperatures.get(), *change = changes.get();
  for (int i = 1; i <= cells; i++) temperature[i] = 1 + std::sin(rank * cells + i);

  for (int number = 0; number < steps; number++) {
    exchange_halo(temperature, cells, rank, ranks);
    step(conductivity, temperature, change, cells);
#pragma omp parallel for
    for (int i = 1; i <= cells; i++) temperature[i] += change[i];
  }

  double own = 0, total;
#pragma omp parallel for reduction(+ : own)
  for (int i = 1; i <= cells; i++) own += (temperature[i] - 1) * (temperature[i] - 1);
  MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return total;
}
