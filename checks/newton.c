/* Differentiates Newton's iteration for a cube root. Its length depends on the input, so Enzyme must tape it. */
#include <stdio.h>

double __enzyme_autodiff(void *function, ...);

static double cube_root(double x) {
  double root = x;
  while (root * root * root - x > 1e-13 * x) root -= (root - x / (root * root)) / 3;
  return root;
}

int main(void) {
  volatile double x = 27, step = 1e-3;
  printf("Root = %.12f\n", cube_root(x));
  printf("Derivative = %.12f\n", __enzyme_autodiff((void *)cube_root, x));
  printf("Central difference = %.12f\n", (cube_root(x + step) - cube_root(x - step)) / (2 * step));
  return 0;
}
