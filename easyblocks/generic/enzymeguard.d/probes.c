/* Code on which Enzyme by itself is known to be wrong, with no error. PROBE chooses one kind, and the program prints
   "right" or "wrong". */
#include <complex.h>
#include <enzyme.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
enum { N = 8 };
static double table[N] = {1, 2, 3, 4, 5, 6, 7, 8};

#if PROBE == 1 /* a plain product */
static void change(double *u, const double *c, int n) { u[0] *= u[1]; }
#elif PROBE == 2 /* a loop that updates an array in place */
static void change(double *u, const double *c, int n) {
  for (int i = 0; i < n - 1; i++) u[i] = u[i + 1] * u[i + 1];
}
#elif PROBE == 3 /* a time loop that swaps two buffers */
static void change(double *u, const double *c, int n) {
  double other[N], *v = other;
  for (int k = 0; k < n / 2; k++) {
    double *old = u;
    for (int i = 0; i < n; i++) v[i] = sin(u[i]) * u[(i + 1) % n];
    u = v, v = old;
  }
}
#elif PROBE == 4 /* modf */
static void change(double *u, const double *c, int n) {
  double whole = -1;
  u[0] = modf(5 * u[1], &whole);
  if (whole < 0) puts("wrong");
}
#elif PROBE == 5 /* a global variable */
double factor;
NOINLINE double scaled(double value) { return factor * value * value; }
static void change(double *u, const double *c, int n) {
  factor = u[0] * u[1];
  u[2] = scaled(scaled(u[2]));
}
#elif PROBE == 6 /* a pointer that leads to constants at times */
static void change(double *u, const double *c, int n) {
  for (int k = 0; k < n / 2; k++) {
    const double *p = k % 2 ? c : u + 1;
    for (int i = 1; i < n - 1; i++) u[0] += p[i] * u[i];
  }
}
#elif PROBE == 7 /* memmove */
NOINLINE static void change(double *u, const double *c, int n) { memmove(u, u + 1, (n - 1) * sizeof *u); }
#elif PROBE == 8 /* complex division */
static void change(double *u, const double *c, int n) { u[0] = creal((u[0] + u[1] * I) / (u[2] + u[3] * I)); }
#endif

static double f(double *u, const double *c, int n) {
  double sum = 0;
  change(u, c, n);
  for (int i = 0; i < n; i++) sum += (1 + 0.1 * i) * u[i];
  return sum;
}

int main(int argc, char **argv) {
  /* Not known while compiling, as in a real program. */
  const int n = N - (argc > 99);
  double x[N], gradient[N];
  for (int i = 0; i < n; i++) x[i] = 1 + 0.3 * sin(i + 0.1);
  const int agrees = ENZYME_CHECK_GRADIENT(
      x, gradient, n, f(x, table, n), __enzyme_autodiff((void *)f, enzyme_dup, x, gradient, enzyme_const, table, n));
  puts(agrees ? "right" : "wrong");
}
