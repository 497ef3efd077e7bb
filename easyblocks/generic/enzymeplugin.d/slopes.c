/* Differentiates a function of another file in both modes, and fails unless both are right. */
#include <enzyme.h>

double cube(double x);

int main(void) {
  volatile double x = 2;
  return __enzyme_autodiff((void *)cube, x) != 12 || __enzyme_fwddiff((void *)cube, x, 0.5) != 6;
}
