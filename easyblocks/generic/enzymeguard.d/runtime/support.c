/* The functions that the guard calls from a derivative, and that Enzyme does not look into. */
#include <stdio.h>

#include "messages.c"
#include "threads.c"

void archstack_stop(const char *message) {
  fprintf(stderr, "%s\n", message);
  fflush(NULL);
  abort();
}

void archstack_require_outside(intptr_t address, intptr_t first, intptr_t last, const char *message) {
  if (address && first <= address && address <= last) archstack_stop(message);
}
