/* Usage: checkpoints STEPS_BETWEEN_CHECKPOINTS
   Differentiates 1,024 steps of a nonlinear diffusion. The tape holds only the steps between two checkpoints. */
#include <enzyme.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { CELLS = 5000, STEPS = 1024 };
typedef double State[CELLS];

static void advance(double *u, int steps) {
  State next;
  for (int k = 0; k < steps; k++) {
    for (int i = 1; i < CELLS - 1; i++) next[i] = u[i] + 0.1 * u[i] * (u[i - 1] - 2 * u[i] + u[i + 1]);
    for (int i = 1; i < CELLS - 1; i++) u[i] = next[i];
  }
}

static double misfit(const double *u) {
  double sum = 0;
  for (int i = 0; i < CELLS; i++) sum += (u[i] - 1) * (u[i] - 1);
  return sum;
}

static double final_misfit(double *u) {
  advance(u, STEPS);
  return misfit(u);
}

static void gradient(double *u, double *du, int between) {
  const int count = STEPS / between;
  State *saved = malloc(count * sizeof(State));
  /* Run forwards with no tape, and save the state at the start of each stretch. */
  for (int j = 0; j < count; j++) {
    memcpy(saved[j], u, sizeof(State));
    advance(u, between);
  }
  __enzyme_autodiff((void *)misfit, enzyme_dup, u, du);
  /* Each call turns the derivatives by the state at the end of a stretch into those by the state at its start. */
  for (int j = count - 1; j >= 0; j--) __enzyme_autodiff((void *)advance, enzyme_dup, saved[j], du, between);
  free(saved);
}

int main(int argc, char **argv) {
  const int between = argc == 2 ? atoi(argv[1]) : 0;
  if (between < 1 || STEPS % between) {
    fprintf(stderr, "Usage: checkpoints STEPS_BETWEEN_CHECKPOINTS, which must divide %d\n", STEPS);
    return 2;
  }
  static State u, du;
  for (int i = 0; i < CELLS; i++) u[i] = 1 + i % 100 / 200.0;
  const int agrees = ENZYME_CHECK_GRADIENT(u, du, CELLS, final_misfit(u), gradient(u, du, between));
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("the gradient %s, du[50] = %.6f, in %ld MiB\n", agrees ? "agrees" : "is wrong", du[50],
         usage.ru_maxrss / 1024);
  return !agrees;
}
