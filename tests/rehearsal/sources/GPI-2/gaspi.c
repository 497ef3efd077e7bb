/* It reads the launcher's variables, as GPI-2 does. Ranks exchange one number, through files in the current folder. */
#include <GASPI.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef FABRIC_infiniband
void *ibv_get_device_list(int *count);
#endif

int gaspi_proc_init(int timeout) {
#ifdef FABRIC_infiniband
  if (!ibv_get_device_list(NULL)) return -1;
#endif
  return !(getenv("GASPI_RANK") && getenv("GASPI_NRANKS") && getenv("GASPI_SOCKET") && !access(getenv("GASPI_MFILE"), R_OK));
}
int gaspi_proc_term(int timeout) { return 0; }
int gaspi_proc_rank(gaspi_rank_t *rank) { return *rank = atoi(getenv("GASPI_RANK")), 0; }
int gaspi_proc_num(gaspi_rank_t *ranks) { return *ranks = atoi(getenv("GASPI_NRANKS")), 0; }

int gaspi_allreduce(void *own, void *sum, int count, int operation, int type, int group, int timeout) {
  char name[64], value[16];
  sprintf(name, "rank-%d-of-%d", atoi(getenv("GASPI_RANK")), getppid());
  sprintf(value, "%d", *(int *)own);
  if (symlink(value, name)) return -1;
  *(int *)sum = getenv("STAND_IN_IS_WRONG") ? 100 : 0;
  for (int rank = 0; rank < atoi(getenv("GASPI_NRANKS")); rank++) {
    char other[16] = "";
    sprintf(name, "rank-%d-of-%d", rank, getppid());
    while (readlink(name, other, sizeof other - 1) < 0) usleep(1000);
    *(int *)sum += atoi(other);
  }
  return 0;
}
