// Usage: heat primal|gradient [CELLS [STEPS]]
// The gradient is that of the misfit by every cell's conductivity. It is checked against a central difference.
#include <enzyme.h>
#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "rod.h"

// Every rank has a copy of the misfit, and Enzyme differentiates the sum over the ranks. So only one of them counts.
static double objective(const double* conductivity, int cells, int steps, int rank, int ranks) {
  return misfit(conductivity, cells, steps, rank, ranks) * (rank == 0);
}

// Returns whether the gradient predicts what a small change of all conductivities does.
static bool check(std::vector<double> conductivity, const std::vector<double>& gradient, int steps, int rank, int ranks) {
  const int cells = conductivity.size();
  const double step = 1e-6;
  double predicted = 0, misfits[2];
  for (int i = 0; i < cells; i++) predicted += gradient[i] * (1 + (rank + i) % 3);
  MPI_Allreduce(MPI_IN_PLACE, &predicted, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  for (int side = 0; side < 2; side++) {
    for (int i = 0; i < cells; i++) conductivity[i] += (side ? -2 : 1) * step * (1 + (rank + i) % 3);
    misfits[side] = misfit(conductivity.data(), cells, steps, rank, ranks);
  }
  const double measured = (misfits[0] - misfits[1]) / (2 * step);
  if (rank == 0) std::printf("slope %.6e by Enzyme, %.6e by a central difference\n", predicted, measured);
  return std::fabs(predicted - measured) <= 1e-5 * std::fabs(measured);
}

int main(int argc, char** argv) {
  int rank, ranks, threading;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::string mode = argc > 1 ? argv[1] : "";
  const int all_cells = argc > 2 ? std::atoi(argv[2]) : 60, steps = argc > 3 ? std::atoi(argv[3]) : 10;
  if ((mode != "primal" && mode != "gradient") || all_cells < ranks || all_cells % ranks || steps < 1) {
    if (rank == 0) std::fputs("Usage: heat primal|gradient [CELLS [STEPS]], with CELLS a multiple of the ranks\n", stderr);
    MPI_Finalize();
    return 2;
  }
  const int cells = all_cells / ranks;
  std::vector<double> conductivity(cells, 0.1), gradient(cells, 0.0);

  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  if (mode == "primal")
    misfit(conductivity.data(), cells, steps, rank, ranks);
  else
    __enzyme_autodiff<void>((void*)objective, enzyme_dup, conductivity.data(), gradient.data(), cells, steps, rank, ranks);
  if (rank == 0) std::printf("took %.6f s\n", MPI_Wtime() - start);

  const bool is_right = mode == "primal" || check(conductivity, gradient, steps, rank, ranks);
  MPI_Finalize();
  return !is_right;
}
