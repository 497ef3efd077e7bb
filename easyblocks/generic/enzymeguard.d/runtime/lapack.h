// LAPACK's solvers of dense linear systems, in single and double precision, under the names of its Fortran interface.
#pragma once

#include "blas.h"

namespace {

template <class Real>
void solve_with_lu(int op, int n, int count, Matrix<Real> factors, const int* pivots, Matrix<Real> b) {
  const Triangle<Real> lower{factors, false, true}, upper{factors, true, false};
  if (is_transposed(op)) {
    solve(n, count, Real(1), upper.transposed_if(true), b);
    solve(n, count, Real(1), lower.transposed_if(true), b);
    for (long i = n - 1; i >= 0; i--) swap_rows(count, b, i, pivots[i] - 1);
  } else {
    for (long i = 0; i < n; i++) swap_rows(count, b, i, pivots[i] - 1);
    solve(n, count, Real(1), lower, b);
    solve(n, count, Real(1), upper, b);
  }
}

template <class Real>
void solve_with_cholesky(int n, int count, Matrix<Real> factor, Matrix<Real> b) {
  const Triangle<Real> lower{factor, false, false};
  solve(n, count, Real(1), lower, b);
  solve(n, count, Real(1), lower.transposed_if(true), b);
}

}  // namespace

// An upper triangle in columns is a lower one in rows.
#define DEFINE_LAPACK(Real, p)                                                                                      \
  void archstack_own_##p##getrf_(int* m, int* n, Real* a, int* lda, int* pivots, int* info) {                       \
    *info = factor_lu(*m, *n, matrix(false, a, *lda), pivots);                                                      \
  }                                                                                                                 \
  void archstack_own_##p##getrs_(char* op, int* n, int* count, Real* a, int* lda, int* pivots, Real* b, int* ldb,   \
                                 int* info) {                                                                       \
    solve_with_lu(*op, *n, *count, matrix(false, a, *lda), pivots, matrix(false, b, *ldb));                         \
    *info = 0;                                                                                                      \
  }                                                                                                                 \
  void archstack_own_##p##gesv_(int* n, int* count, Real* a, int* lda, int* pivots, Real* b, int* ldb, int* info) { \
    *info = factor_lu(*n, *n, matrix(false, a, *lda), pivots);                                                      \
    if (*info == 0) solve_with_lu('N', *n, *count, matrix(false, a, *lda), pivots, matrix(false, b, *ldb));         \
  }                                                                                                                 \
  void archstack_own_##p##potrs_(char* part, int* n, int* count, Real* a, int* lda, Real* b, int* ldb, int* info) { \
    solve_with_cholesky(*n, *count, matrix(is_upper(*part), a, *lda), matrix(false, b, *ldb));                      \
    *info = 0;                                                                                                      \
  }                                                                                                                 \
  void archstack_own_##p##posv_(char* part, int* n, int* count, Real* a, int* lda, Real* b, int* ldb, int* info) {  \
    *info = factor_cholesky(*n, matrix(is_upper(*part), a, *lda));                                                  \
    if (*info == 0) solve_with_cholesky(*n, *count, matrix(is_upper(*part), a, *lda), matrix(false, b, *ldb));      \
  }

extern "C" {
DEFINE_LAPACK(double, d)
DEFINE_LAPACK(float, s)
}
