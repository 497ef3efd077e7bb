/* Stands in front of the MPI's own mpi.h, and spells some calls with others that Enzyme can differentiate. That holds
   only within derivatives: everywhere else each macro makes the call that it names. -DENZYME_NO_MPI_SHIMS leaves the
   names alone. */
#pragma clang system_header
#include_next <mpi.h>

#if !defined ENZYME_NO_MPI_SHIMS && !defined ENZYME_MPI_SHIMS_H && !defined __CUDA_ARCH__
#define ENZYME_MPI_SHIMS_H

#include <stdlib.h>

/* The guard replaces each call of these by its answer. Being weak, they keep the compiler from answering before it.
   The second gives the size of a datatype that is known to be MPI_DOUBLE or MPI_FLOAT while compiling, and else 0. */
#define ENZYME_QUESTION __attribute__((weak, noinline, const, nothrow, visibility("hidden"))) int
ENZYME_QUESTION enzyme_is_derivative(void) __asm__("archstack_is_derivative");
ENZYME_QUESTION enzyme_real_size(MPI_Datatype type) __asm__("archstack_real_size");
ENZYME_QUESTION enzyme_is_derivative(void) { return 0; }
ENZYME_QUESTION enzyme_real_size(MPI_Datatype type) { return 0; }

#define ENZYME_SHIM static __inline__ __attribute__((always_inline)) int

/* Nothing is sent to MPI_PROC_NULL or received from it, but the adjoint would change the buffer's derivatives. */
#define ENZYME_MESSAGE buffer, enzyme_is_derivative() && peer == MPI_PROC_NULL ? 0 : count, type, peer, tag, comm
#define ENZYME_ENVELOPE int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
ENZYME_SHIM enzyme_send(const void *buffer, ENZYME_ENVELOPE) { return MPI_Send(ENZYME_MESSAGE); }
ENZYME_SHIM enzyme_ssend(const void *buffer, ENZYME_ENVELOPE) { return MPI_Ssend(ENZYME_MESSAGE); }
ENZYME_SHIM enzyme_isend(const void *buffer, ENZYME_ENVELOPE, MPI_Request *r) { return MPI_Isend(ENZYME_MESSAGE, r); }
ENZYME_SHIM enzyme_irecv(void *buffer, ENZYME_ENVELOPE, MPI_Request *r) { return MPI_Irecv(ENZYME_MESSAGE, r); }

/* The adjoint has to go back to the true sender, with the true tag and length. */
ENZYME_SHIM enzyme_recv(void *buffer, ENZYME_ENVELOPE, MPI_Status *status) {
  MPI_Status waiting;
  int length;
  if (enzyme_is_derivative() && peer != MPI_PROC_NULL) {
    MPI_Probe(peer, tag, comm, &waiting);
    MPI_Get_count(&waiting, type, &length);
    peer = waiting.MPI_SOURCE;
    tag = waiting.MPI_TAG;
    if (length != MPI_UNDEFINED && length < count) count = length;
  }
  return MPI_Recv(ENZYME_MESSAGE, status);
}
#define MPI_Send(...) enzyme_send(__VA_ARGS__)
#define MPI_Ssend(...) enzyme_ssend(__VA_ARGS__)
#define MPI_Isend(...) enzyme_isend(__VA_ARGS__)
#define MPI_Recv(...) enzyme_recv(__VA_ARGS__)
#define MPI_Irecv(...) enzyme_irecv(__VA_ARGS__)

ENZYME_SHIM enzyme_waitall(int count, MPI_Request *requests, MPI_Status *statuses) {
  int result = MPI_SUCCESS, i;
  if (!enzyme_is_derivative()) return MPI_Waitall(count, requests, statuses);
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
  MPI_Request receiving;
  if (!enzyme_is_derivative())
    return MPI_Sendrecv(out, out_count, out_type, to, out_tag, in, in_count, in_type, from, in_tag, comm, status);
  MPI_Irecv(in, in_count, in_type, from, in_tag, comm, &receiving);
  MPI_Send(out, out_count, out_type, to, out_tag, comm);
  return MPI_Wait(&receiving, status);
}
#define MPI_Sendrecv(...) enzyme_sendrecv(__VA_ARGS__)

/* Enzyme knows only sums between two buffers. For another reduction, each rank gathers all values and combines them. */
#define ENZYME_DEFINE_REDUCTION(Real, TYPE)                                                                    \
  ENZYME_SHIM enzyme_reduce_##Real(const Real *out, Real *in, int count, MPI_Op op, int root, MPI_Comm comm) { \
    int rank, ranks, i, other, error;                                                                          \
    Real *own, *all;                                                                                           \
    MPI_Comm_rank(comm, &rank);                                                                                \
    MPI_Comm_size(comm, &ranks);                                                                               \
    own = (Real *)malloc((count + (size_t)1) * sizeof(Real));                                                  \
    all = (Real *)malloc((count + (size_t)1) * (op == MPI_SUM ? 1 : ranks) * sizeof(Real));                    \
    if (!own || !all) abort();                                                                                 \
    for (i = 0; i < count; i++) own[i] = out[i];                                                               \
    if (op == MPI_SUM)                                                                                         \
      error = MPI_Allreduce(own, all, count, TYPE, MPI_SUM, comm);                                             \
    else                                                                                                       \
      error = MPI_Allgather(own, count, TYPE, all, count, TYPE, comm);                                         \
    for (i = 0; i < count && (root < 0 || root == rank); i++) {                                                \
      Real result = all[i];                                                                                    \
      for (other = 1; other < ranks && op != MPI_SUM; other++) {                                               \
        const Real value = all[other * (size_t)count + i];                                                     \
        if (op == MPI_PROD)                                                                                    \
          result *= value;                                                                                     \
        else if (op == MPI_MAX ? value > result : value < result)                                              \
          result = value;                                                                                      \
      }                                                                                                        \
      in[i] = result;                                                                                          \
    }                                                                                                          \
    free(own);                                                                                                 \
    free(all);                                                                                                 \
    return error;                                                                                              \
  }
ENZYME_DEFINE_REDUCTION(double, MPI_DOUBLE)
ENZYME_DEFINE_REDUCTION(float, MPI_FLOAT)

/* `root` is negative if all ranks get the result. All ranks take the same way here, whichever has MPI_IN_PLACE. */
ENZYME_SHIM enzyme_reduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm) {
  if (enzyme_is_derivative() && (op == MPI_SUM || op == MPI_PROD || op == MPI_MAX || op == MPI_MIN)) {
    const void *source = out == MPI_IN_PLACE ? in : out;
    if (enzyme_real_size(type) == 8)
      return enzyme_reduce_double((const double *)source, (double *)in, count, op, root, comm);
    if (enzyme_real_size(type) == 4)
      return enzyme_reduce_float((const float *)source, (float *)in, count, op, root, comm);
  }
  if (root < 0) return MPI_Allreduce(out, in, count, type, op, comm);
  return MPI_Reduce(out, in, count, type, op, root, comm);
}
#define MPI_Allreduce(out, in, count, type, op, comm) enzyme_reduce(out, in, count, type, op, -1, comm)
#define MPI_Reduce(...) enzyme_reduce(__VA_ARGS__)

ENZYME_SHIM enzyme_allgather(const void *out, int out_count, MPI_Datatype out_type, void *in, int count,
                             MPI_Datatype type, MPI_Comm comm) {
  const size_t bytes = (size_t)count * enzyme_real_size(type);
  int rank, error;
  void *own;
  if (!enzyme_is_derivative() || !enzyme_real_size(type) || out != MPI_IN_PLACE)
    return MPI_Allgather(out, out_count, out_type, in, count, type, comm);
  MPI_Comm_rank(comm, &rank);
  if (!(own = malloc(bytes + 1))) abort();
  __builtin_memcpy(own, (char *)in + rank * bytes, bytes);
  error = MPI_Allgather(own, count, type, in, count, type, comm);
  free(own);
  return error;
}
#define MPI_Allgather(...) enzyme_allgather(__VA_ARGS__)

#endif
