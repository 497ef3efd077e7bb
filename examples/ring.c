// Each rank holds one value and passes it on around a ring. Enzyme differentiates a global sum through the messages.
#include <math.h>
#include <mpi.h>
#include <stdio.h>

void __enzyme_autodiff(void* function, ...);

void energy(double* own, double* total, int left, int right) {
  double received;
  MPI_Request receiving, sending;
  MPI_Irecv(&received, 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &receiving);
  MPI_Isend(own, 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &sending);
  MPI_Wait(&receiving, MPI_STATUS_IGNORE);
  MPI_Wait(&sending, MPI_STATUS_IGNORE);
  double share = sin(*own) * received;
  MPI_Allreduce(&share, total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;

  // Each pointer is followed by its derivative. Every rank has a copy of the total, so only one of them seeds it.
  double own = 1 + rank, slope = 0, total, seed = rank == 0;
  __enzyme_autodiff((void*)energy, &own, &slope, &total, &seed, left, right);

  const double exact = cos(own) * (1 + left) + sin(1 + right);
  printf("rank %d: slope %.8f, exactly %.8f\n", rank, slope, exact);
  MPI_Finalize();
  return fabs(slope - exact) > 1e-12;
}
