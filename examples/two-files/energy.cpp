#include <cmath>

double energy(const double* x, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum += x[i] * std::sin(x[i]);
  return sum;
}
