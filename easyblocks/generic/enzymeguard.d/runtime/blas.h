// BLAS in single and double precision, under the names of its C and its Fortran interface.
#pragma once

#include "products.h"

namespace {

// An option is a number of the C interface, or a letter of the Fortran one.
constexpr int kInRows = 101, kInColumns = 102;
bool is_letter(int option, char capital) { return option == capital || option == capital + 'a' - 'A'; }
bool is_transposed(int option) { return option != 111 && !is_letter(option, 'N'); }
bool is_upper(int option) { return option == 121 || is_letter(option, 'U'); }
bool is_unit(int option) { return option == 132 || is_letter(option, 'U'); }
bool is_right(int option) { return option == 142 || is_letter(option, 'R'); }

// Each routine takes the arguments of the C interface.
template <class Real>
struct Blas {
  using In = const Real*;
  using Out = Real*;

  static Real dot(int n, In x, int dx, In y, int dy) {
    Real sum = 0;
    for (long i = 0; i < n; i++) sum += vector(x, n, dx)(i) * vector(y, n, dy)(i);
    return sum;
  }
  static Real nrm2(int n, In x, int dx) { return sqrt(dot(n, x, dx, x, dx)); }
  static Real asum(int n, In x, int dx) {
    Real sum = 0;
    for (long i = 0; i < n && dx > 0; i++) sum += fabs(x[i * dx]);
    return sum;
  }
  static void axpy(int n, Real alpha, In x, int dx, Out y, int dy) {
    for (long i = 0; i < n; i++) vector(y, n, dy)(i) += alpha * vector(x, n, dx)(i);
  }
  static void scal(int n, Real alpha, Out x, int dx) {
    for (long i = 0; i < n && dx > 0; i++) x[i * dx] *= alpha;
  }
  static void copy(int n, In x, int dx, Out y, int dy) {
    for (long i = 0; i < n; i++) vector(y, n, dy)(i) = vector(x, n, dx)(i);
  }

  static void gemv(int order, int op, int m, int n, Real alpha, In a, int lda, In x, int dx, Real beta, Out y, int dy) {
    const long rows = is_transposed(op) ? n : m, columns = m + n - rows;
    if (columns == 0) return;
    multiply(rows, 1, columns, alpha, matrix(order == kInRows, a, lda).transposed_if(is_transposed(op)),
             vector(x, columns, dx), beta, vector(y, rows, dy));
  }
  static void symv(int order, int part, int n, Real alpha, In a, int lda, In x, int dx, Real beta, Out y, int dy) {
    multiply(n, 1, n, alpha, Symmetric<Real>{matrix(order == kInRows, a, lda), is_upper(part)}, vector(x, n, dx), beta,
             vector(y, n, dy));
  }
  static void ger(int order, int m, int n, Real alpha, In x, int dx, In y, int dy, Out a, int lda) {
    multiply(m, n, 1, alpha, vector(x, m, dx), vector(y, n, dy).transposed_if(true), Real(1),
             matrix(order == kInRows, a, lda));
  }
  static void trmv(int order, int part, int op, int unit, int n, In a, int lda, Out x, int dx) {
    apply(n, 1, Real(1), triangle(order, part, op, unit, a, lda), vector(x, n, dx));
  }
  static void trsv(int order, int part, int op, int unit, int n, In a, int lda, Out x, int dx) {
    solve(n, 1, Real(1), triangle(order, part, op, unit, a, lda), vector(x, n, dx));
  }

  template <auto product>
  static void gemm(int order, int op_a, int op_b, int m, int n, int k, Real alpha, In a, int lda, In b, int ldb,
                   Real beta, Out c, int ldc) {
    multiply_by_blas<Real, product>(m, n, k, alpha, matrix(order == kInRows, a, lda).transposed_if(is_transposed(op_a)),
                                    matrix(order == kInRows, b, ldb).transposed_if(is_transposed(op_b)), beta,
                                    matrix(order == kInRows, c, ldc));
  }
  static void syrk(int order, int part, int op, int n, int k, Real alpha, In a, int lda, Real beta, Out c, int ldc) {
    const Matrix<Real> left = matrix(order == kInRows, a, lda).transposed_if(is_transposed(op));
    multiply(n, n, k, alpha, left, left.transposed_if(true), beta, matrix(order == kInRows, c, ldc),
             is_upper(part) ? kUpper : kLower);
  }
  // A product from the right is the transpose of one from the left.
  static void symm(int order, int side, int part, int m, int n, Real alpha, In a, int lda, In b, int ldb, Real beta,
                   Out c, int ldc) {
    const bool in_rows = (order == kInRows) != is_right(side);
    const long rows = is_right(side) ? n : m;
    multiply(rows, m + n - rows, rows, alpha, Symmetric<Real>{matrix(order == kInRows, a, lda), is_upper(part)},
             matrix(in_rows, b, ldb), beta, matrix(in_rows, c, ldc));
  }
  static void trmm(int order, int side, int part, int op, int unit, int m, int n, Real alpha, In a, int lda, Out b,
                   int ldb) {
    const long rows = is_right(side) ? n : m;
    apply(rows, m + n - rows, alpha, triangle(order, part, op, unit, a, lda).transposed_if(is_right(side)),
          matrix((order == kInRows) != is_right(side), b, ldb));
  }
  static void trsm(int order, int side, int part, int op, int unit, int m, int n, Real alpha, In a, int lda, Out b,
                   int ldb) {
    const long rows = is_right(side) ? n : m;
    solve(rows, m + n - rows, alpha, triangle(order, part, op, unit, a, lda).transposed_if(is_right(side)),
          matrix((order == kInRows) != is_right(side), b, ldb));
  }

  static Triangle<Real> triangle(int order, int part, int op, int unit, In a, int lda) {
    return Triangle<Real>{matrix(order == kInRows, a, lda), is_upper(part), is_unit(unit)}.transposed_if(
        is_transposed(op));
  }
};

}  // namespace

extern "C" {
#define DEFINE_BLAS(Real, p)                                                                                           \
  Real archstack_own_cblas_##p##dot(int n, Real* x, int dx, Real* y, int dy) {                                         \
    return Blas<Real>::dot(n, x, dx, y, dy);                                                                           \
  }                                                                                                                    \
  Real archstack_own_##p##dot_(int* n, Real* x, int* dx, Real* y, int* dy) {                                           \
    return Blas<Real>::dot(*n, x, *dx, y, *dy);                                                                        \
  }                                                                                                                    \
  Real archstack_own_cblas_##p##nrm2(int n, Real* x, int dx) { return Blas<Real>::nrm2(n, x, dx); }                    \
  Real archstack_own_##p##nrm2_(int* n, Real* x, int* dx) { return Blas<Real>::nrm2(*n, x, *dx); }                     \
  Real archstack_own_cblas_##p##asum(int n, Real* x, int dx) { return Blas<Real>::asum(n, x, dx); }                    \
  Real archstack_own_##p##asum_(int* n, Real* x, int* dx) { return Blas<Real>::asum(*n, x, *dx); }                     \
  void archstack_own_cblas_##p##axpy(int n, Real alpha, Real* x, int dx, Real* y, int dy) {                            \
    Blas<Real>::axpy(n, alpha, x, dx, y, dy);                                                                          \
  }                                                                                                                    \
  void archstack_own_##p##axpy_(int* n, Real* alpha, Real* x, int* dx, Real* y, int* dy) {                             \
    Blas<Real>::axpy(*n, *alpha, x, *dx, y, *dy);                                                                      \
  }                                                                                                                    \
  void archstack_own_cblas_##p##scal(int n, Real alpha, Real* x, int dx) { Blas<Real>::scal(n, alpha, x, dx); }        \
  void archstack_own_##p##scal_(int* n, Real* alpha, Real* x, int* dx) { Blas<Real>::scal(*n, *alpha, x, *dx); }       \
  void archstack_own_cblas_##p##copy(int n, Real* x, int dx, Real* y, int dy) { Blas<Real>::copy(n, x, dx, y, dy); }   \
  void archstack_own_##p##copy_(int* n, Real* x, int* dx, Real* y, int* dy) { Blas<Real>::copy(*n, x, *dx, y, *dy); }  \
  void archstack_own_cblas_##p##gemv(int order, int op, int m, int n, Real alpha, Real* a, int lda, Real* x, int dx,   \
                                     Real beta, Real* y, int dy) {                                                     \
    Blas<Real>::gemv(order, op, m, n, alpha, a, lda, x, dx, beta, y, dy);                                              \
  }                                                                                                                    \
  void archstack_own_##p##gemv_(char* op, int* m, int* n, Real* alpha, Real* a, int* lda, Real* x, int* dx,            \
                                Real* beta, Real* y, int* dy) {                                                        \
    Blas<Real>::gemv(kInColumns, *op, *m, *n, *alpha, a, *lda, x, *dx, *beta, y, *dy);                                 \
  }                                                                                                                    \
  void archstack_own_cblas_##p##symv(int order, int part, int n, Real alpha, Real* a, int lda, Real* x, int dx,        \
                                     Real beta, Real* y, int dy) {                                                     \
    Blas<Real>::symv(order, part, n, alpha, a, lda, x, dx, beta, y, dy);                                               \
  }                                                                                                                    \
  void archstack_own_##p##symv_(char* part, int* n, Real* alpha, Real* a, int* lda, Real* x, int* dx, Real* beta,      \
                                Real* y, int* dy) {                                                                    \
    Blas<Real>::symv(kInColumns, *part, *n, *alpha, a, *lda, x, *dx, *beta, y, *dy);                                   \
  }                                                                                                                    \
  void archstack_own_cblas_##p##ger(int order, int m, int n, Real alpha, Real* x, int dx, Real* y, int dy, Real* a,    \
                                    int lda) {                                                                         \
    Blas<Real>::ger(order, m, n, alpha, x, dx, y, dy, a, lda);                                                         \
  }                                                                                                                    \
  void archstack_own_##p##ger_(int* m, int* n, Real* alpha, Real* x, int* dx, Real* y, int* dy, Real* a, int* lda) {   \
    Blas<Real>::ger(kInColumns, *m, *n, *alpha, x, *dx, y, *dy, a, *lda);                                              \
  }                                                                                                                    \
  void archstack_own_cblas_##p##trmv(int order, int part, int op, int unit, int n, Real* a, int lda, Real* x,          \
                                     int dx) {                                                                         \
    Blas<Real>::trmv(order, part, op, unit, n, a, lda, x, dx);                                                         \
  }                                                                                                                    \
  void archstack_own_##p##trmv_(char* part, char* op, char* unit, int* n, Real* a, int* lda, Real* x, int* dx) {       \
    Blas<Real>::trmv(kInColumns, *part, *op, *unit, *n, a, *lda, x, *dx);                                              \
  }                                                                                                                    \
  void archstack_own_cblas_##p##trsv(int order, int part, int op, int unit, int n, Real* a, int lda, Real* x,          \
                                     int dx) {                                                                         \
    Blas<Real>::trsv(order, part, op, unit, n, a, lda, x, dx);                                                         \
  }                                                                                                                    \
  void archstack_own_##p##trsv_(char* part, char* op, char* unit, int* n, Real* a, int* lda, Real* x, int* dx) {       \
    Blas<Real>::trsv(kInColumns, *part, *op, *unit, *n, a, *lda, x, *dx);                                              \
  }                                                                                                                    \
  void archstack_own_cblas_##p##gemm(int order, int op_a, int op_b, int m, int n, int k, Real alpha, Real* a, int lda, \
                                     Real* b, int ldb, Real beta, Real* c, int ldc) {                                  \
    Blas<Real>::gemm<archstack_product_cblas_##p>(order, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);    \
  }                                                                                                                    \
  void archstack_own_##p##gemm_(char* op_a, char* op_b, int* m, int* n, int* k, Real* alpha, Real* a, int* lda,        \
                                Real* b, int* ldb, Real* beta, Real* c, int* ldc) {                                    \
    Blas<Real>::gemm<archstack_product_##p>(kInColumns, *op_a, *op_b, *m, *n, *k, *alpha, a, *lda, b, *ldb, *beta, c,  \
                                            *ldc);                                                                     \
  }                                                                                                                    \
  void archstack_own_cblas_##p##syrk(int order, int part, int op, int n, int k, Real alpha, Real* a, int lda,          \
                                     Real beta, Real* c, int ldc) {                                                    \
    Blas<Real>::syrk(order, part, op, n, k, alpha, a, lda, beta, c, ldc);                                              \
  }                                                                                                                    \
  void archstack_own_##p##syrk_(char* part, char* op, int* n, int* k, Real* alpha, Real* a, int* lda, Real* beta,      \
                                Real* c, int* ldc) {                                                                   \
    Blas<Real>::syrk(kInColumns, *part, *op, *n, *k, *alpha, a, *lda, *beta, c, *ldc);                                 \
  }                                                                                                                    \
  void archstack_own_cblas_##p##symm(int order, int side, int part, int m, int n, Real alpha, Real* a, int lda,        \
                                     Real* b, int ldb, Real beta, Real* c, int ldc) {                                  \
    Blas<Real>::symm(order, side, part, m, n, alpha, a, lda, b, ldb, beta, c, ldc);                                    \
  }                                                                                                                    \
  void archstack_own_##p##symm_(char* side, char* part, int* m, int* n, Real* alpha, Real* a, int* lda, Real* b,       \
                                int* ldb, Real* beta, Real* c, int* ldc) {                                             \
    Blas<Real>::symm(kInColumns, *side, *part, *m, *n, *alpha, a, *lda, b, *ldb, *beta, c, *ldc);                      \
  }                                                                                                                    \
  void archstack_own_cblas_##p##trmm(int order, int side, int part, int op, int unit, int m, int n, Real alpha,        \
                                     Real* a, int lda, Real* b, int ldb) {                                             \
    Blas<Real>::trmm(order, side, part, op, unit, m, n, alpha, a, lda, b, ldb);                                        \
  }                                                                                                                    \
  void archstack_own_##p##trmm_(char* side, char* part, char* op, char* unit, int* m, int* n, Real* alpha, Real* a,    \
                                int* lda, Real* b, int* ldb) {                                                         \
    Blas<Real>::trmm(kInColumns, *side, *part, *op, *unit, *m, *n, *alpha, a, *lda, b, *ldb);                          \
  }                                                                                                                    \
  void archstack_own_cblas_##p##trsm(int order, int side, int part, int op, int unit, int m, int n, Real alpha,        \
                                     Real* a, int lda, Real* b, int ldb) {                                             \
    Blas<Real>::trsm(order, side, part, op, unit, m, n, alpha, a, lda, b, ldb);                                        \
  }                                                                                                                    \
  void archstack_own_##p##trsm_(char* side, char* part, char* op, char* unit, int* m, int* n, Real* alpha, Real* a,    \
                                int* lda, Real* b, int* ldb) {                                                         \
    Blas<Real>::trsm(kInColumns, *side, *part, *op, *unit, *m, *n, *alpha, a, *lda, b, *ldb);                          \
  }
DEFINE_BLAS(double, d)
DEFINE_BLAS(float, s)
}
