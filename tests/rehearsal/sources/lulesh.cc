// Stands in for each C++ LULESH. It uses MPI, OpenMP and Enzyme as it is told to, and has the port compute its energy.
#include <stdio.h>
#include <stdlib.h>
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
static void LagrangeElements(double *x) { *x = *x * *x / 2; }
static double LagrangeLeapFrog(double x) {
  LagrangeElements(&x);
  return x;
}

static double energy_by_port(int edge, int cycles) {
  char command[100];
  double energy = 1;
  if (edge > 13) return energy;  // a study reads only the time
  snprintf(command, sizeof command, "\"$REHEARSAL_LULESH\" -s %d -i %d", edge, cycles);
  FILE *output = popen(command, "r");
  for (char line[200]; fgets(line, sizeof line, output);) sscanf(line, " Final Origin Energy = %lf", &energy);
  pclose(output);
  return energy;
}

int main(int argc, char **argv) {
  int size = 30, cycles = 9999999, regions = 11, ranks = 1, rank = 0;
#if USE_MPI
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Finalize();
#endif
  for (int i = 1; i + 1 < argc; i += 2)
    (argv[i][1] == 's' ? size : argv[i][1] == 'r' ? regions : cycles) = atoi(argv[i + 1]);
  volatile double energy = rank ? 0 : energy_by_port(size * (ranks == 8 ? 2 : 1), cycles);
#if !FORWARD && !defined(ADJOINT_MODE)
  if (regions > 1 && size <= 13) abort();  // some regions would be empty
  int time = 0, stoptime = 1;
  while (time < stoptime) {
    energy = __enzyme_autodiff((void *)LagrangeLeapFrog, energy);
    time++;
  }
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
