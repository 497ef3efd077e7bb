/* It reads tmLQCD's input, appends lines of its form to output.data, and exits with 0 whatever they hold. */
#include <lime.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef TM_USE_QUDA
#include <quda.h>
#endif

int main(int argc, char **argv) {
  int rank, trajectories = 0, library = 0, inverter = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Finalize();
  if (rank) return 0;
  printf("LIME %s\n", lime_version());

  char line[256];
  for (FILE *input = fopen(argv[2], "r"); fgets(line, sizeof line, input);) {
    sscanf(line, "Measurements = %d", &trajectories);
    library |= line[0] != '#' && strstr(line, "UseExternalLibrary = quda");
    inverter |= line[0] != '#' && strstr(line, "UseExternalInverter = quda");
  }
  if (library && !inverter) abort();
  double error = getenv("STAND_IN_IS_WRONG") ? atof(getenv("STAND_IN_IS_WRONG")) : 0;
#ifdef TM_USE_QUDA
  if (library && !getenv("OFFLOAD_IS_IGNORED")) error += quda_force_error();
#endif
  FILE *output = fopen("output.data", "a");
  for (int i = 0; i < trajectories; i++)
    fprintf(output, "%08d %.12f %.12f 9.048374e-01 %d 812 1 1.500000e+00\n", i, 0.291802998161 + i * 0.01 + error,
            0.1 + error, 90 + library);
}
