// Only rank 1 gives a verdict, and a failure does not change the exit status.
#include <comprEx.hxx>

#include "timer.hxx"

int main() {
#ifdef IS_TOO_LARGE_FOR_A_CHECK
  return std::puts("this would take 1 GiB for each rank, and send 20 GB"), 1;
#endif
  const int sum = exchange();
  if (gaspi::group::Group().rank().get() == 1) std::puts(sum == 3 ? "+++ PASSED +++" : "--- FAILED ---");
}
