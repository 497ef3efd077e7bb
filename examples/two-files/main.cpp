// The gradient of a function that is compiled apart, in energy.cpp.
#include <enzyme.h>

#include <cmath>
#include <cstdio>

double energy(const double* x, int count);

int main() {
  // Enzyme adds to the gradient, so it must start at zero.
  double x[2] = {1, 2}, gradient[2] = {0, 0};
  __enzyme_autodiff<void>((void*)energy, enzyme_dup, x, gradient, enzyme_const, 2);
  std::printf("d energy / d x[1] = %.8f, exactly %.8f\n", gradient[1], std::sin(2.0) + 2 * std::cos(2.0));
}
