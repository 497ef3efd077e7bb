// In the ABI every handle is an integer of a pointer's size, and every constant is a variable.
#include <mpi.h>

#include <cstdint>

using Handle = std::uintptr_t;
#define CONSTANT(name) Handle MPIABI_##name = (Handle)MPI_##name;
#define AS(type, handle) (MPI_##type)(handle)

extern "C" {
CONSTANT(COMM_WORLD) CONSTANT(DOUBLE) CONSTANT(SUM) CONSTANT(MIN) CONSTANT(INFO_NULL) CONSTANT(IN_PLACE)
CONSTANT(STATUS_IGNORE) CONSTANT(THREAD_FUNNELED) CONSTANT(COMM_TYPE_SHARED)

int MPIABI_Init(int *argc, char ***argv) { return MPI_Init(argc, argv); }
int MPIABI_Init_thread(int *argc, char ***argv, int want, int *have) { return MPI_Init_thread(argc, argv, want, have); }
int MPIABI_Finalize() { return MPI_Finalize(); }
int MPIABI_Get_library_version(char *text, int *length) { return MPI_Get_library_version(text, length); }
int MPIABI_Comm_rank(Handle comm, int *rank) { return MPI_Comm_rank(AS(Comm, comm), rank); }
int MPIABI_Comm_size(Handle comm, int *size) { return MPI_Comm_size(AS(Comm, comm), size); }
int MPIABI_Comm_free(Handle *comm) { return MPI_Comm_free((MPI_Comm *)comm); }
int MPIABI_Comm_split_type(Handle comm, int type, int key, Handle info, Handle *part) {
  return MPI_Comm_split_type(AS(Comm, comm), type, key, AS(Info, info), (MPI_Comm *)part);
}
int MPIABI_Type_size(Handle type, int *size) { return MPI_Type_size(AS(Datatype, type), size); }
int MPIABI_Barrier(Handle comm) { return MPI_Barrier(AS(Comm, comm)); }
int MPIABI_Bcast(void *data, int n, Handle type, int root, Handle comm) {
  return MPI_Bcast(data, n, AS(Datatype, type), root, AS(Comm, comm));
}
int MPIABI_Allreduce(const void *in, void *out, int n, Handle type, Handle op, Handle comm) {
  return MPI_Allreduce(in, out, n, AS(Datatype, type), AS(Op, op), AS(Comm, comm));
}
int MPIABI_Isend(const void *data, int n, Handle type, int rank, int tag, Handle comm, Handle *request) {
  return MPI_Isend(data, n, AS(Datatype, type), rank, tag, AS(Comm, comm), (MPI_Request *)request);
}
int MPIABI_Irecv(void *data, int n, Handle type, int rank, int tag, Handle comm, Handle *request) {
  return MPI_Irecv(data, n, AS(Datatype, type), rank, tag, AS(Comm, comm), (MPI_Request *)request);
}
int MPIABI_Wait(Handle *request, void *status) { return MPI_Wait((MPI_Request *)request, (MPI_Status *)status); }
}
