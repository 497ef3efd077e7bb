/* Smooths an array in place, and checks the gradient of the result's length. Valid as C and as C++. */
#include <enzyme.h>
#include <stdio.h>

enum { CELLS = 10 };

static double smoothed_length(double *u, int n) {
  double sum = 0;
  for (int i = 1; i < n - 1; i++) u[i] = 0.5 * u[i - 1] * u[i + 1];
  for (int i = 0; i < n; i++) sum += u[i] * u[i];
  return sum;
}

int main(void) {
  double u[CELLS], du[CELLS];
  for (int i = 0; i < CELLS; i++) u[i] = 1 + 0.1 * i;
  const int agrees = ENZYME_CHECK_GRADIENT(u, du, CELLS, smoothed_length(u, CELLS),
                                           __enzyme_autodiff((void *)smoothed_length, enzyme_dup, u, du, CELLS));
  printf("the gradient %s, and du[0] = %.6f\n", agrees ? "agrees" : "is wrong", du[0]);
  return !agrees;
}
