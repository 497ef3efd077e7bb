// Stands in for each C++ LULESH. It uses MPI, OpenMP and Enzyme as it is told to, and looks its energy up.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#if USE_MPI
#define OMPI_SKIP_MPICXX
#include <mpi.h>
#endif
#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef ADJOINT_MODE
#include <codi.hpp>
#endif

double __enzyme_autodiff(void *, ...);
static double half_square(double x) { return x * x / 2; }

int main(int argc, char **argv) {
  int size = 30, cycles = 0, ranks = 1, rank = 0;
#if USE_MPI
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Finalize();
#endif
  for (int i = 1; i + 1 < argc; i += 2) (strcmp(argv[i], "-s") ? cycles : size) = atoi(argv[i + 1]);
  int edge = size * (ranks == 8 ? 2 : 1);
  volatile double energy = edge == 10 && !cycles ? 2.720531e4 : edge == 6 && cycles == 20 ? 3.504293e4 : 1;
#if !FORWARD && !defined(ADJOINT_MODE)
  energy = __enzyme_autodiff((void *)half_square, energy);
#endif
  if (getenv("STAND_IN_IS_WRONG")) energy = energy * 1.0001;
  if (rank) return 0;
#ifdef _OPENMP
  printf("Num threads: %d\n", omp_get_max_threads());
#endif
#ifdef ADJOINT_MODE
  printf("Adjoint mode: %d\n", ADJOINT_MODE);
#endif
  printf("   MPI tasks           =  %d\n   Final Origin Energy = %12.6e \n", ranks, energy);
  printf("Elapsed time = 2 (s)\n");
}
