/* Differentiates x^3 + sin(x) at 2 with Enzyme, and fails unless that gives 12 + cos(2). Valid as C and as C++. */
#include <math.h>
#include <stdio.h>

double __enzyme_autodiff(void *function, ...);

static double f(double x) { return x * x * x + sin(x); }

int main(void) {
  volatile double x = 2.0;
  double derivative = __enzyme_autodiff((void *)f, x);
  printf("f'(2) = %.9f\n", derivative);
  return fabs(derivative - (12.0 + cos(2.0))) < 1e-12 ? 0 : 1;
}
