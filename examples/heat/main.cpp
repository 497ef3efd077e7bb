// Usage: heat primal|gradient [CELLS [STEPS]]
// The gradient is that of the misfit by every cell's conductivity. It is checked against a central difference.
#include <enzyme.h>
#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "rod.h"

// Every rank has a copy of the misfit, and Enzyme differentiates the sum over the ranks. So only one of them counts.
static double objective(const double* conductivity, int cells, int steps, int rank, int ranks) {
  return misfit(conductivity, cells, steps, rank, ranks) * (rank == 0);
}

int main(int argc, char** argv) {
  int rank, ranks, threading;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::string mode = argc > 1 ? argv[1] : "";
  const int all_cells = argc > 2 ? std::atoi(argv[2]) : 60, steps = argc > 3 ? std::atoi(argv[3]) : 10;
  if ((mode != "primal" && mode != "gradient") || all_cells < ranks || all_cells % ranks || steps < 1) {
    if (rank == 0)
      std::fputs("Usage: heat primal|gradient [CELLS [STEPS]], with CELLS a multiple of the ranks\n", stderr);
    MPI_Finalize();
    return 2;
  }
  const int cells = all_cells / ranks;
  std::vector<double> conductivity(cells, 0.1), gradient(cells, 0.0);
  const auto value = [&] { return objective(conductivity.data(), cells, steps, rank, ranks); };
  const auto differentiate = [&] {
    __enzyme_autodiff<void>((void*)objective, enzyme_dup, conductivity.data(), gradient.data(), cells, steps, rank,
                            ranks);
  };

  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  if (mode == "primal")
    value();
  else
    differentiate();
  if (rank == 0) std::printf("took %.6f s\n", MPI_Wtime() - start);

  bool is_right = true;
  if (mode == "gradient") {
    is_right = ENZYME_CHECK_GRADIENT_MPI(MPI_COMM_WORLD, conductivity.data(), gradient.data(), cells, value(),
                                         differentiate());
    if (rank == 0) std::printf("the gradient %s\n", is_right ? "agrees" : "is wrong");
  }
  MPI_Finalize();
  return !is_right;
}
