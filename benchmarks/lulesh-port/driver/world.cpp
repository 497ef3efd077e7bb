#include "world.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#if USE_MPI
#include <mpi.h>

World::World(int* argc, char*** argv) {
  int provided;
  MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  MPI_Comm host;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &ranks_on_this_host_);
  MPI_Comm_free(&host);
}

void World::minimise(double* values, int count) const {
  MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
}

double World::from_root(double value) const {
  MPI_Bcast(&value, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return value;
}

void World::wait_for_all() const { MPI_Barrier(MPI_COMM_WORLD); }

// The launcher kills every rank once one has failed, so none may leave before rank 0's output is written.
static void leave() {
  std::fflush(stdout);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}

#else

World::World(int*, char***) {}
void World::minimise(double*, int) const {}
double World::from_root(double value) const { return value; }
void World::wait_for_all() const {}
static void leave() {}

#endif

World::~World() { leave(); }

void World::fail(int status, const char* format, ...) const {
  if (is_root()) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    std::fflush(stdout);
    std::fprintf(stderr, "lulesh-port: error: %s\n", message);
  }
  leave();
  std::exit(status);
}
