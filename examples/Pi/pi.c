#include <stdio.h>

int main(void) {
  const int steps = 100000;
  double sum = 0;
  for (int step = 0; step < steps; ++step) {
    const double x = (step + 0.5) / steps;
    sum += 4 / (1 + x * x);
  }
  printf("pi = %.8f\n", sum / steps);
}
