#pragma once
#ifdef __cplusplus
extern "C" {
#endif
typedef unsigned short gaspi_rank_t;
enum { GASPI_SUCCESS, GASPI_BLOCK, GASPI_OP_SUM, GASPI_TYPE_INT, GASPI_GROUP_ALL };
int gaspi_proc_init(int timeout);
int gaspi_proc_term(int timeout);
int gaspi_proc_rank(gaspi_rank_t *rank);
int gaspi_proc_num(gaspi_rank_t *ranks);
int gaspi_allreduce(void *own, void *sum, int count, int operation, int type, int group, int timeout);
#ifdef __cplusplus
}
#endif
