/* Differentiates a random program's f, and compares each derivative with a central difference. Valid as C and as C++.

   Prints "right" or "wrong". Prints "unclear" if two step sizes give different differences, as beside a branch.
   Under MPI, each rank has its own x, and the function that is differentiated is the sum of f over the ranks. */
#include <enzyme.h>
#include <stddef.h>
#if WITH_MPI
#include <mpi.h>
#endif

/* The library's headers would take longer to compile than the program. */
#ifdef __cplusplus
#define NOTHROW noexcept
extern "C" {
#else
#define NOTHROW
#endif
int printf(const char *, ...);
void *malloc(size_t) NOTHROW, *calloc(size_t, size_t) NOTHROW, *realloc(void *, size_t) NOTHROW;
void *aligned_alloc(size_t, size_t) NOTHROW, free(void *) NOTHROW;
double sin(double) NOTHROW, cos(double) NOTHROW, tanh(double) NOTHROW, exp(double) NOTHROW, log(double) NOTHROW;
double sqrt(double) NOTHROW, fabs(double) NOTHROW, fmax(double, double) NOTHROW, pow(double, double) NOTHROW;
void sincos(double, double *, double *) NOTHROW;
int omp_get_thread_num(void), omp_get_num_threads(void);
#ifdef __cplusplus
}
#endif
#define memcpy __builtin_memcpy
#define memmove __builtin_memmove
#define memset __builtin_memset
#define NOINLINE __attribute__((noinline))

enum { N = 12, WIDTH = 4 };

/* It may overwrite x. c is a table of constants. */
double f(double *x, const double *c, int n, int rank, int ranks);

static double over_ranks(double value) {
#if WITH_MPI
  PMPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
#endif
  return value;
}

NOINLINE static void start(double *x, double *c, int rank) {
  for (int i = 0; i < N; i++) x[i] = 1 + 0.7 * sin(1.7 * i + 2.3 * rank + 0.4), c[i] = 0.5 + 0.04 * i;
}

int main(int argc, char **argv) {
  int rank = 0, ranks = 1;
#if WITH_MPI
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#endif
  /* Not known while compiling, as in a real program. */
  const int n = N - (argc > 99);
  double x[N], c[N], expected[2][N] = {{0}}, size = 1e-3, spread = 0, error = 0;
#pragma nounroll
  for (int run = 0; run < ranks * n * 4; run++) {
    const int side = run % 2 ? 1 : -1, is_fine = run / 2 % 2, i = run / 4 % n, owner = run / 4 / n;
    const double step = is_fine ? 1e-6 : 4e-6;
    start(x, c, rank);
    if (owner == rank) x[i] += side * step;
    const double value = over_ranks(f(x, c, n, rank, ranks));
    if (owner == rank) expected[is_fine][i] += side * value / (2 * step);
  }
  for (int i = 0; i < n; i++) size += fabs(expected[1][i]) / n, spread += fabs(expected[0][i] - expected[1][i]) / n;

  /* Some derivatives are right only the first time, and some spoil the constants. */
#pragma nounroll
  for (int round = 0; round < 3; round++) {
    double slopes[N] = {0};
#if FORWARD
#pragma nounroll
    for (int run = 0; run < ranks * n; run++) {
      double direction[N] = {0};
      direction[run % n] = run / n == rank;
      start(x, c, rank);
      const double slope =
          over_ranks(__enzyme_fwddiff((void *)f, enzyme_dup, x, direction, enzyme_const, c, n, rank, ranks));
      if (run / n == rank) slopes[run % n] = slope;
    }
#else
    start(x, c, rank);
    __enzyme_autodiff((void *)f, enzyme_dup, x, slopes, enzyme_const, c, n, rank, ranks);
#endif
    for (int i = 0; i < n; i++) error += (fabs(slopes[i] - expected[1][i]) + fabs(c[i] - (0.5 + 0.04 * i))) / n / 3;
  }
  size = over_ranks(size), spread = over_ranks(spread) / size, error = over_ranks(error) / size;
  if (rank == 0)
    printf("%s %.1e\n", error < 1e-6 ? "right" : spread < error / 20 || error != error ? "wrong" : "unclear", error);
#if WITH_MPI
  MPI_Finalize();
#endif
}
