#include <omp.h>

#include <iostream>

int main() {
  int threads = 0, sum = 0;
#pragma omp parallel for num_threads(3) reduction(+ : sum) reduction(max : threads)
  for (int i = 0; i < 1000; ++i) {
    sum += i;
    threads = omp_get_num_threads();
  }
  std::cout << "threads " << threads << ", sum " << sum << '\n';
}
