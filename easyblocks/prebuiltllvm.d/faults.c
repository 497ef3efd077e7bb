/* Commits the fault that its argument names, for a sanitizer to find. */
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static volatile int shared = INT_MAX;

static void *clear(void *unused) {
  shared = 0;
  return unused;
}

int main(int argc, char **argv) {
  const char *fault = argc > 1 ? argv[1] : "";
  char *volatile block = malloc(1);
  pthread_t other;
  if (!strcmp(fault, "overflow")) shared = shared + 1;
  if (!strcmp(fault, "overrun")) block[1] = 0;
  if (!strcmp(fault, "leak"))
    for (int i = 0; i < 100; i++) block = malloc(1);
  if (!strcmp(fault, "race") && !pthread_create(&other, NULL, clear, NULL)) {
    clear(NULL);
    pthread_join(other, NULL);
  }
  free(block);
  return 0;
}
