/* Loads a wrapper as MPItrampoline does, and prints how many ranks it sees and which MPI it wraps. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static void *found(void *result) {
  if (!result) {
    fprintf(stderr, "%s\n", dlerror());
    exit(1);
  }
  return result;
}

int main(int argc, char **argv) {
  void *wrapper = found(dlopen(argv[1], RTLD_LAZY | RTLD_LOCAL | RTLD_DEEPBIND));
  int (*init)(int *, char ***) = found(dlsym(wrapper, "MPIABI_Init"));
  int (*size_of)(uintptr_t, int *) = found(dlsym(wrapper, "MPIABI_Comm_size"));
  int (*finalize)(void) = found(dlsym(wrapper, "MPIABI_Finalize"));
  int (*library_version)(char *, int *) = found(dlsym(wrapper, "MPI_Get_library_version"));
  static char version[65536];
  int size = 0, length = 0;

  init(&argc, &argv);
  size_of(*(uintptr_t *)found(dlsym(wrapper, "MPIABI_COMM_WORLD")), &size);
  library_version(version, &length);
  printf("%d ranks on %s\n", size, version);
  return finalize();
}
