#include <GASPI.h>
#include <stdio.h>

#define TRY(call) \
  if ((call) != GASPI_SUCCESS) return fputs(#call " failed\n", stderr), 1

int main(void) {
  gaspi_rank_t rank, ranks;
  TRY(gaspi_proc_init(GASPI_BLOCK));
  TRY(gaspi_proc_rank(&rank));
  TRY(gaspi_proc_num(&ranks));
  int own = rank + 1, sum = 0;
  TRY(gaspi_allreduce(&own, &sum, 1, GASPI_OP_SUM, GASPI_TYPE_INT, GASPI_GROUP_ALL, GASPI_BLOCK));
  if (rank == 0) printf("%d ranks, sum %d\n", ranks, sum);
  TRY(gaspi_proc_term(GASPI_BLOCK));
  return 0;
}
