// Only rank 1 gives a verdict, and a failure does not change the exit status.
#include <comprEx.hxx>

#include "timer.hxx"

int main() {
  const int sum = exchange();
  if (gaspi::group::Group().rank().get() == 1) std::puts(sum == 3 ? "+++ PASSED +++" : "--- FAILED ---");
}
