#pragma once
#include <stdint.h>
#ifdef __cplusplus
extern "C" {
#endif
#ifndef MPITRAMPOLINE_CONST
#define MPITRAMPOLINE_CONST const
#endif

typedef uintptr_t MPI_Comm, MPI_Datatype, MPI_Info, MPI_Op, MPI_Request;
typedef struct {
  void *internal[3];
  int MPI_SOURCE, MPI_TAG, MPI_ERROR;
} MPI_Status;

extern MPI_Comm MPITRAMPOLINE_CONST MPI_COMM_WORLD;
extern MPI_Datatype MPITRAMPOLINE_CONST MPI_DOUBLE;
extern MPI_Op MPITRAMPOLINE_CONST MPI_SUM;
extern MPI_Op MPITRAMPOLINE_CONST MPI_MIN;
extern MPI_Info MPITRAMPOLINE_CONST MPI_INFO_NULL;
extern void *MPITRAMPOLINE_CONST MPI_IN_PLACE;
extern MPI_Status *MPITRAMPOLINE_CONST MPI_STATUS_IGNORE;
extern int MPITRAMPOLINE_CONST MPI_THREAD_FUNNELED;
extern int MPITRAMPOLINE_CONST MPI_COMM_TYPE_SHARED;

int MPI_Init(int *argc, char ***argv);
int MPI_Init_thread(int *argc, char ***argv, int want, int *have);
int MPI_Finalize(void);
int MPI_Get_library_version(char *text, int *length);
int MPI_Comm_rank(MPI_Comm comm, int *rank);
int MPI_Comm_size(MPI_Comm comm, int *size);
int MPI_Comm_free(MPI_Comm *comm);
int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *part);
int MPI_Type_size(MPI_Datatype type, int *size);
int MPI_Barrier(MPI_Comm comm);
int MPI_Bcast(void *data, int n, MPI_Datatype type, int root, MPI_Comm comm);
int MPI_Allreduce(const void *in, void *out, int n, MPI_Datatype type, MPI_Op op, MPI_Comm comm);
int MPI_Isend(const void *data, int n, MPI_Datatype type, int rank, int tag, MPI_Comm comm, MPI_Request *request);
int MPI_Irecv(void *data, int n, MPI_Datatype type, int rank, int tag, MPI_Comm comm, MPI_Request *request);
int MPI_Wait(MPI_Request *request, MPI_Status *status);
#ifdef __cplusplus
}
#endif
