/* What the plain code that stands for OpenMP's directives asks about its team. */
#include <stdint.h>

int omp_get_thread_num(void), omp_get_num_threads(void), omp_get_max_threads(void);

/* As the library's ident_t: the flags of a call from compiled C, and a place in the source. */
static const struct Place {
  int32_t unused, flags, more_unused[2];
  const char *source;
} nowhere = {.flags = 2, .source = ";unknown;unknown;0;0;;"};
int32_t __kmpc_global_thread_num(const struct Place *);
void __kmpc_fork_call(const struct Place *, int32_t count, void *region, ...);

int archstack_thread_number(void) { return omp_get_thread_num(); }

int archstack_team_size(void) { return omp_get_num_threads(); }

int archstack_usual_team_size(void) { return omp_get_max_threads(); }

int archstack_global_thread_number(void) { return __kmpc_global_thread_num(&nowhere); }

void archstack_fork(void *region, void *arguments) { __kmpc_fork_call(&nowhere, 1, region, arguments); }

/* While one thread does the work of a team: whose turn it is, and how many there are. */
static _Thread_local int turn, turns;

void archstack_begin_turn(int thread, int threads) {
  turn = thread;
  turns = threads;
}

int archstack_turn(void) { return turn; }

int archstack_turns(void) { return turns; }
