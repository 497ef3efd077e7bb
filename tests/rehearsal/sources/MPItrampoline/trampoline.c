#define _GNU_SOURCE
#define MPITRAMPOLINE_CONST
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void *wrapper;

static void *checked(void *result) {
  if (!result) {
    fprintf(stderr, "MPItrampoline: %s\n", dlerror());
    exit(1);
  }
  return result;
}

static void *symbol(const char *name) { return checked(dlsym(wrapper, name)); }

#include "forwarding.h"

__attribute__((constructor)) static void load_wrapper(void) {
  const char *name = getenv("MPITRAMPOLINE_LIB") ? getenv("MPITRAMPOLINE_LIB") : DEFAULT_LIB;
  wrapper = checked(dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_DEEPBIND));
  read_constants();
  if (getenv("MPITRAMPOLINE_VERBOSE")) {
    static char version[65536];
    int length;
    MPI_Get_library_version(version, &length);
    fprintf(stderr, "[MPItrampoline] MPI library version:\n%s\n", version);
  }
}
