/* Gives a linear solve a rule of its own, so that Enzyme does not differentiate the solver's iterations.
   If A x = b, the reverse pass solves Aᵀ y = dx, and then adds y to db, and -y xᵀ to dA. */
#include <enzyme.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 4 };

/* Gauss-Seidel sweeps. Without `noinline`, the compiler might inline the calls before the rule can replace them. */
__attribute__((noinline)) void solve(const double *a, const double *b, double *x, int n) {
  for (int i = 0; i < n; i++) x[i] = 0;
  for (int sweep = 0; sweep < 200; sweep++)
    for (int i = 0; i < n; i++) {
      double rest = b[i];
      for (int j = 0; j < n; j++) rest -= a[i * n + j] * x[j];
      x[i] += rest / a[i * n + i];
    }
}

static int reverse_calls;

/* In a rule, each pointer and each integer is followed by its shadow. This half returns the tape: Aᵀ, and then x. */
static void *solve_forward(const double *a, double *da, const double *b, double *db, double *x, double *dx, int n,
                           int unused) {
  solve(a, b, x, n);
  double *tape = malloc((n * n + n) * sizeof(double));
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) tape[j * n + i] = a[i * n + j];
  memcpy(tape + n * n, x, n * sizeof(double));
  return tape;
}

/* An argument with no derivative is passed as its own shadow, which must then be left alone. */
static void solve_reverse(const double *a, double *da, const double *b, double *db, double *x, double *dx, int n,
                          int unused, void *tape) {
  const double *transposed = tape, *solution = transposed + n * n;
  double y[n];
  solve(transposed, dx, y, n);
  for (int i = 0; i < n; i++) {
    if (db != b) db[i] += y[i];
    for (int j = 0; j < n && da != a; j++) da[i * n + j] -= y[i] * solution[j];
    dx[i] = 0; /* the solve overwrote x, so its earlier value had no effect */
  }
  free(tape);
  reverse_calls++;
}

void *__enzyme_register_gradient_solve[] = {(void *)solve, (void *)solve_forward, (void *)solve_reverse};

/* The inputs are the matrix, and then the right-hand side. */
static double squared_solution(const double *inputs, int n) {
  double x[N], sum = 0;
  solve(inputs, inputs + n * n, x, n);
  for (int i = 0; i < n; i++) sum += x[i] * x[i];
  return sum;
}

int main(void) {
  double inputs[N * N + N], slopes[N * N + N];
  for (int i = 0; i < N * N + N; i++) inputs[i] = 1 + 0.1 * i + 9 * (i % (N + 1) == 0);
  const int agrees = ENZYME_CHECK_GRADIENT(inputs, slopes, N * N + N, squared_solution(inputs, N),
                                           __enzyme_autodiff((void *)squared_solution, enzyme_dup, inputs, slopes, N));
  printf("the gradient %s, and the rule ran %d times\n", agrees ? "agrees" : "is wrong", reverse_calls);
  return !agrees;
}
