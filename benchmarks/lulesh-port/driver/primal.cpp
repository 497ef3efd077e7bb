// The primal benchmark.
#include "modes.h"
#include "report.h"

int run_primal(const World& world, const Options& options) {
  Problem problem(world, options.size, Needs{});
  print_header(problem, options, /*is_gradient=*/false);
  const RunSummary run =
      run_to_end(problem, options, [&](const Domain* domain) { run_cycle(domain, &problem.storage.primal); });
  print_results(problem, options, run);
  return 0;
}
