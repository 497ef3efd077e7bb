/* Names the hosts that the ranks run on, and fails if they are fewer than its argument. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LENGTH = 256 };

int main(int argc, char **argv) {
  int rank, size, hosts = 0;
  char name[LENGTH] = {0};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  gethostname(name, LENGTH - 1);
  char(*names)[LENGTH] = calloc(size, LENGTH);
  MPI_Allgather(name, LENGTH, MPI_CHAR, names, LENGTH, MPI_CHAR, MPI_COMM_WORLD);
  for (int each = 0; rank == 0 && each < size; each++) {
    int first = 0;
    while (strcmp(names[first], names[each])) first++;
    if (first == each) printf("%s%s", hosts++ ? ", " : "Ranks on ", names[each]);
  }
  if (rank == 0) printf("\nRanks = %d\n", size);
  if (rank == 0 && hosts < atoi(argv[1])) printf("FAILED: the ranks should be on %s hosts, and are on %d\n", argv[1], hosts);
  return MPI_Finalize();
}
