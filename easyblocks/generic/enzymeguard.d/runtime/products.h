// The product of two matrices, with a rule that calls BLAS. As loops, its derivative would be slow, and its tape would
// grow with the cube of the size.
#pragma once

#include <string.h>

#include "matrices.h"

#define DECLARE_GEMM(Real, p)                                                                                          \
  void cblas_##p##gemm(int, int, int, int, int, int, Real, const Real*, int, const Real*, int, Real, Real*, int);      \
  void p##gemm_(const char*, const char*, int*, int*, int*, Real*, const Real*, int*, const Real*, int*, Real*, Real*, \
                int*, size_t, size_t);
extern "C" {
DECLARE_GEMM(double, d)
DECLARE_GEMM(float, s)
}

namespace {

// Each adds a product to c, which has m rows and n columns. All three matrices are in columns, with no gaps. A program
// may have only one of BLAS's two interfaces, so there is one of these for each.
template <class Real>
using AddProduct = void(bool turns_a, bool turns_b, int m, int n, int k, const Real* a, const Real* b, Real* c);

template <class Real, auto gemm>
void add_product_in_c(bool turns_a, bool turns_b, int m, int n, int k, const Real* a, const Real* b, Real* c) {
  gemm(102, 111 + turns_a, 111 + turns_b, m, n, k, 1, a, turns_a ? k : m, b, turns_b ? n : k, 1, c, m);
}

template <class Real, auto gemm>
void add_product_in_fortran(bool turns_a, bool turns_b, int m, int n, int k, const Real* a, const Real* b, Real* c) {
  Real one = 1;
  gemm(turns_a ? "T" : "N", turns_b ? "T" : "N", &m, &n, &k, &one, a, turns_a ? &k : &m, b, turns_b ? &n : &k, &one, c,
       &m, 1, 1);
}

// The rule of c += a b. Enzyme passes a constant matrix as its own shadow.
template <class Real, AddProduct<Real> add_product>
struct ProductRule {
  static void tangent(int m, int n, int k, Real* a, Real* da, Real* b, Real* db, Real* c, Real* dc) {
    add_product(false, false, m, n, k, a, b, c);
    if (dc != c && da != a) add_product(false, false, m, n, k, da, b, dc);
    if (dc != c && db != b) add_product(false, false, m, n, k, a, db, dc);
  }

  // Returns the tape, which holds a and b.
  static void* forward(int m, int n, int k, Real* a, Real* b, Real* c) {
    add_product(false, false, m, n, k, a, b, c);
    Real* tape = static_cast<Real*>(malloc((size_t(m) + n) * k * sizeof(Real)));
    memcpy(tape, a, size_t(m) * k * sizeof(Real));
    memcpy(tape + size_t(m) * k, b, size_t(n) * k * sizeof(Real));
    return tape;
  }

  static void reverse(int m, int n, int k, Real* a, Real* da, Real* b, Real* db, Real* c, Real* dc, void* tape) {
    const Real *old_a = static_cast<Real*>(tape), *old_b = old_a + size_t(m) * k;
    if (dc != c && da != a) add_product(false, true, m, k, n, dc, old_b, da);
    if (dc != c && db != b) add_product(true, false, k, n, m, old_a, dc, db);
    free(tape);
  }
};

template <class Real>
Real* without_gaps(long rows, long columns, Matrix<Real> a) {
  Real* copy = static_cast<Real*>(malloc(rows * columns * sizeof(Real)));
  for (long j = 0; j < columns; j++)
    for (long i = 0; i < rows; i++) copy[i + j * rows] = a(i, j);
  return copy;
}

// c = alpha a b + beta c. Enzyme differentiates all of this but `product`.
template <class Real, auto product>
void multiply_by_blas(int m, int n, int k, Real alpha, Matrix<Real> a, Matrix<Real> b, Real beta, Matrix<Real> c) {
  if (m <= 0 || n <= 0) return;
  Real *left = without_gaps(m, k, a), *right = without_gaps(k, n, b);
  Real* sums = static_cast<Real*>(calloc(size_t(m) * n, sizeof(Real)));
  if (k > 0) product(m, n, k, left, right, sums);
  for (long j = 0; j < n; j++)
    for (long i = 0; i < m; i++) c(i, j) = alpha * sums[i + j * m] + scaled(beta, c(i, j));
  free(left), free(right), free(sums);
}

}  // namespace

// The guard gives each function archstack_product_NAME the three that follow it as its rule. In a rule, even an integer
// is followed by a shadow.
#define SIZES int m, int, int n, int, int k, int
#define DEFINE_PRODUCT(Real, name, ...)                                                                        \
  __attribute__((noinline)) void archstack_product_##name(int m, int n, int k, Real* a, Real* b, Real* c) {    \
    __VA_ARGS__(false, false, m, n, k, a, b, c);                                                               \
  }                                                                                                            \
  void archstack_derivative_##name(SIZES, Real* a, Real* da, Real* b, Real* db, Real* c, Real* dc) {           \
    ProductRule<Real, __VA_ARGS__>::tangent(m, n, k, a, da, b, db, c, dc);                                     \
  }                                                                                                            \
  void* archstack_augment_##name(SIZES, Real* a, Real*, Real* b, Real*, Real* c, Real*) {                      \
    return ProductRule<Real, __VA_ARGS__>::forward(m, n, k, a, b, c);                                          \
  }                                                                                                            \
  void archstack_gradient_##name(SIZES, Real* a, Real* da, Real* b, Real* db, Real* c, Real* dc, void* tape) { \
    ProductRule<Real, __VA_ARGS__>::reverse(m, n, k, a, da, b, db, c, dc, tape);                               \
  }

extern "C" {
DEFINE_PRODUCT(double, cblas_d, add_product_in_c<double, cblas_dgemm>)
DEFINE_PRODUCT(float, cblas_s, add_product_in_c<float, cblas_sgemm>)
DEFINE_PRODUCT(double, d, add_product_in_fortran<double, dgemm_>)
DEFINE_PRODUCT(float, s, add_product_in_fortran<float, sgemm_>)
}
