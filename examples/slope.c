// The slope of one function, in both of Enzyme's modes.
#include <enzyme.h>
#include <stdio.h>

double cube(double x) { return x * x * x; }

int main(void) {
  const double reverse = __enzyme_autodiff((void*)cube, 2.0);
  // In forward mode, each input is followed by how fast it changes.
  const double forward = __enzyme_fwddiff((void*)cube, 2.0, 1.0);
  printf("reverse %g, forward %g\n", reverse, forward);
}
