// The gradient benchmark: in every cycle, the derivative of the new origin energy with respect to the whole old state.
#include <cstdio>

#include "modes.h"
#include "report.h"

int run_gradient(const World& world, const Options& options) {
  Problem problem(world, options.size, Needs{/*adjoint=*/true});
  const Fields& adjoint = problem.storage.adjoint;
  print_header(problem, options, /*is_gradient=*/true);
  const RunSummary run = run_to_end(problem, options, [&](const Domain* domain) {
    if (world.is_root()) problem.energy(adjoint.after, 0, 0) = 1;
    run_cycle_and_adjoint(domain, &problem.storage.primal, &adjoint);
  });
  print_results(problem, options, run);
  // adjoint.before now holds the sum of the cycles' gradients. Its entry for the origin's stress depends on every
  // stage of the cycle.
  if (world.is_root() && !options.quiet) std::printf("Adjoint checksum     = %.9e\n", adjoint.before.zones->stress[0]);
  return 0;
}
