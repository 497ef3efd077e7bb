// Linear algebra as plain loops. None skips work for a factor that is 0, since its derivative need not be.
#pragma once

#include <math.h>
#include <stdlib.h>

namespace {

template <class Real>
struct Matrix {
  Real* values;
  long row_step, column_step;

  Real& operator()(long row, long column = 0) const { return values[row * row_step + column * column_step]; }
  Matrix transposed_if(bool is_wanted) const { return is_wanted ? Matrix{values, column_step, row_step} : *this; }
};

template <class Real>
Matrix<Real> matrix(bool is_in_rows, const Real* values, long leading) {
  return Matrix<Real>{const_cast<Real*>(values), 1, leading}.transposed_if(is_in_rows);
}

// With a negative step, a vector begins at the far end of its memory.
template <class Real>
Matrix<Real> vector(const Real* values, long length, long step) {
  return {const_cast<Real*>(values) + (step < 0 ? (1 - length) * step : 0), step, 0};
}

// A symmetric matrix of which one triangle is stored.
template <class Real>
struct Symmetric {
  Matrix<Real> stored;
  bool is_upper;

  Real operator()(long row, long column) const {
    const long low = row < column ? row : column, high = row + column - low;
    return is_upper ? stored(low, high) : stored(high, low);
  }
};

// BLAS lets the old value be anything, even NaN, where beta is 0.
template <class Real>
Real scaled(Real beta, Real old) {
  return beta == 0 && !__builtin_isfinite(old) ? 0 : beta * old;
}

enum Part { kWhole, kUpper, kLower };

// c = alpha a b + beta c, where c has m rows and n columns.
template <class Real, class Left>
void multiply(long m, long n, long k, Real alpha, Left a, Matrix<Real> b, Real beta, Matrix<Real> c,
              Part part = kWhole) {
  for (long j = 0; j < n; j++)
    for (long i = part == kLower ? j : 0; i < (part == kUpper ? j + 1 : m); i++) {
      Real sum = 0;
      for (long l = 0; l < k; l++) sum += a(i, l) * b(l, j);
      c(i, j) = alpha * sum + scaled(beta, c(i, j));
    }
}

template <class Real>
struct Triangle {
  Matrix<Real> stored;
  bool is_upper, has_unit_diagonal;

  Triangle transposed_if(bool is_wanted) const {
    return {stored.transposed_if(is_wanted), is_upper != is_wanted, has_unit_diagonal};
  }
  Real diagonal(long i) const { return has_unit_diagonal ? 1 : stored(i, i); }
  // The sum over row i, without the diagonal, times column j of b.
  Real beside_diagonal(long i, long m, Matrix<Real> b, long j) const {
    Real sum = 0;
    for (long l = is_upper ? i + 1 : 0; l < (is_upper ? m : i); l++) sum += stored(i, l) * b(l, j);
    return sum;
  }
};

// b = alpha a b
template <class Real>
void apply(long m, long n, Real alpha, Triangle<Real> a, Matrix<Real> b) {
  for (long j = 0; j < n; j++)
    for (long step = 0; step < m; step++) {
      const long i = a.is_upper ? step : m - 1 - step;
      b(i, j) = alpha * (a.diagonal(i) * b(i, j) + a.beside_diagonal(i, m, b, j));
    }
}

// b = alpha a⁻¹ b
template <class Real>
void solve(long m, long n, Real alpha, Triangle<Real> a, Matrix<Real> b) {
  for (long j = 0; j < n; j++)
    for (long step = 0; step < m; step++) {
      const long i = a.is_upper ? m - 1 - step : step;
      b(i, j) = (alpha * b(i, j) - a.beside_diagonal(i, m, b, j)) / a.diagonal(i);
    }
}

template <class Real>
void swap_rows(long n, Matrix<Real> a, long one, long other) {
  for (long j = 0; j < n; j++) {
    const Real kept = a(one, j);
    a(one, j) = a(other, j);
    a(other, j) = kept;
  }
}

// Replaces a by its LU factors. Returns the number of the first column with no pivot, or 0.
template <class Real>
int factor_lu(long m, long n, Matrix<Real> a, int* pivots) {
  int singular = 0;
  for (long j = 0; j < m && j < n; j++) {
    long largest = j;
    for (long i = j + 1; i < m; i++)
      if (fabs(a(i, j)) > fabs(a(largest, j))) largest = i;
    pivots[j] = largest + 1;
    swap_rows(n, a, j, largest);
    if (a(j, j) == 0) {
      if (!singular) singular = j + 1;
      continue;
    }
    for (long i = j + 1; i < m; i++) a(i, j) /= a(j, j);
    for (long l = j + 1; l < n; l++)
      for (long i = j + 1; i < m; i++) a(i, l) -= a(i, j) * a(j, l);
  }
  return singular;
}

// Replaces the lower triangle of a by its Cholesky factor. Returns the order of the first minor that has none, or 0.
template <class Real>
int factor_cholesky(long n, Matrix<Real> a) {
  for (long j = 0; j < n; j++)
    for (long i = j; i < n; i++) {
      Real rest = a(i, j);
      for (long l = 0; l < j; l++) rest -= a(i, l) * a(j, l);
      if (i == j && !(rest > 0)) return j + 1;
      a(i, j) = i == j ? sqrt(rest) : rest / a(j, j);
    }
  return 0;
}

}  // namespace
