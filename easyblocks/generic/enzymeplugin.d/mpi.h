/* Stands in front of the MPI's own mpi.h, and spells some calls with others that Enzyme can differentiate.
   They do the same, also outside differentiated code. -DENZYME_NO_MPI_SHIMS leaves the calls alone. */
#pragma clang system_header
#include_next <mpi.h>

#if !defined ENZYME_NO_MPI_SHIMS && !defined ENZYME_MPI_SHIMS_H && !defined __CUDA_ARCH__
#define ENZYME_MPI_SHIMS_H

#include <stdlib.h>

#define ENZYME_SHIM static __inline__ __attribute__((always_inline)) int

/* Nothing is sent to MPI_PROC_NULL or received from it, but the adjoint would change the buffer's derivatives. */
#define ENZYME_MESSAGE buffer, peer == MPI_PROC_NULL ? 0 : count, type, peer, tag, comm
#define ENZYME_ENVELOPE int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
ENZYME_SHIM enzyme_send(const void *buffer, ENZYME_ENVELOPE) { return MPI_Send(ENZYME_MESSAGE); }
ENZYME_SHIM enzyme_ssend(const void *buffer, ENZYME_ENVELOPE) { return MPI_Ssend(ENZYME_MESSAGE); }
ENZYME_SHIM enzyme_isend(const void *buffer, ENZYME_ENVELOPE, MPI_Request *r) { return MPI_Isend(ENZYME_MESSAGE, r); }
ENZYME_SHIM enzyme_recv(void *buffer, ENZYME_ENVELOPE, MPI_Status *s) { return MPI_Recv(ENZYME_MESSAGE, s); }
ENZYME_SHIM enzyme_irecv(void *buffer, ENZYME_ENVELOPE, MPI_Request *r) { return MPI_Irecv(ENZYME_MESSAGE, r); }
#define MPI_Send(...) enzyme_send(__VA_ARGS__)
#define MPI_Ssend(...) enzyme_ssend(__VA_ARGS__)
#define MPI_Isend(...) enzyme_isend(__VA_ARGS__)
#define MPI_Recv(...) enzyme_recv(__VA_ARGS__)
#define MPI_Irecv(...) enzyme_irecv(__VA_ARGS__)

ENZYME_SHIM enzyme_waitall(int count, MPI_Request *requests, MPI_Status *statuses) {
  int result = MPI_SUCCESS, i;
  for (i = 0; i < count; i++) {
    const int error = MPI_Wait(requests + i, statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses + i);
    if (statuses != MPI_STATUSES_IGNORE) statuses[i].MPI_ERROR = error;
    if (error != MPI_SUCCESS) result = MPI_ERR_IN_STATUS;
  }
  return result;
}
#define MPI_Waitall(...) enzyme_waitall(__VA_ARGS__)

ENZYME_SHIM enzyme_sendrecv(const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag, void *in,
                            int in_count, MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm,
                            MPI_Status *status) {
  MPI_Request receiving, sending;
  int error = MPI_Irecv(in, in_count, in_type, from, in_tag, comm, &receiving);
  if (error == MPI_SUCCESS) error = MPI_Isend(out, out_count, out_type, to, out_tag, comm, &sending);
  if (error == MPI_SUCCESS) error = MPI_Wait(&sending, MPI_STATUS_IGNORE);
  if (error == MPI_SUCCESS) error = MPI_Wait(&receiving, status);
  return error;
}
#define MPI_Sendrecv(...) enzyme_sendrecv(__VA_ARGS__)

ENZYME_SHIM enzyme_allreduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  double *copy;
  int error, i;
  if (!__builtin_constant_p(out == MPI_IN_PLACE) || out != MPI_IN_PLACE || type != MPI_DOUBLE || op != MPI_SUM)
    return MPI_Allreduce(out, in, count, type, op, comm);
  if (!(copy = (double *)malloc((count + (size_t)1) * sizeof(double)))) abort();
  for (i = 0; i < count; i++) copy[i] = ((double *)in)[i];
  error = MPI_Allreduce(copy, in, count, MPI_DOUBLE, MPI_SUM, comm);
  free(copy);
  return error;
}
#define MPI_Allreduce(...) enzyme_allreduce(__VA_ARGS__)

/* For the adjoint of Bcast and Allgather, Enzyme makes a sum of its own in a variable of this name, and forgets to
   fill it from the second call in a file on. If the variable exists, Enzyme takes it as it is. */
#ifdef OPEN_MPI
#define ENZYME_SUM(type) \
  __attribute__((weak, used, retain, visibility("hidden"))) void *enzyme_sum_of_##type __asm__("__enzyme_mpi_sumFloat@" #type)
ENZYME_SUM(double) = (void *)MPI_SUM;
ENZYME_SUM(float) = (void *)MPI_SUM;
#endif

#endif
