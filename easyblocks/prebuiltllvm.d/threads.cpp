int main() {
  int *threads = new int(2), ran = 0;
#pragma omp parallel num_threads(*threads) reduction(+ : ran)
  ++ran;
  delete threads;
  return ran != 2;
}
