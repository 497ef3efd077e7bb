#include "run.h"

#include <chrono>
#include <cstdio>

#include "clock.h"

namespace {

// One reduction per cycle settles both the next step and whether to go on.
double agree_on_next_step(const Problem& problem, const Options& options, long cycle) {
  double minima[] = {
      Clock::candidate(problem.largest(&Extremes::courant_rate_squared), problem.largest(&Extremes::divergence)),
      -problem.largest(&Extremes::collapsed), -problem.largest(&Extremes::viscosity)};
  problem.world.minimise(minima, 3);
  const double candidate = minima[0], collapsed = -minima[1], viscosity = -minima[2];
  if (collapsed > 0) problem.world.fail(kExitFailed, "a zone's volume is not positive in cycle %ld", cycle);
  if (viscosity > options.viscosity_limit)
    problem.world.fail(kExitFailed, "the artificial viscosity q = %g in cycle %ld is above the limit %g (--q-limit)",
                       viscosity, cycle, options.viscosity_limit);
  return candidate;
}

}  // namespace

RunSummary run_to_end(Problem& problem, const Options& options, const std::function<void(const Domain*)>& cycle) {
  const bool show_progress = options.progress && !options.quiet && problem.world.is_root();
  Clock clock(problem.first_step());
  problem.world.wait_for_all();
  const auto start = std::chrono::steady_clock::now();
  for (double candidate = 0; !clock.finished() && clock.cycles() < options.cycle_limit;) {
    const double dt = clock.advance(candidate);
    cycle(problem.prepare_cycle(dt));
    problem.accept_cycle();
    candidate = agree_on_next_step(problem, options, clock.cycles());
    if (show_progress) std::printf("cycle = %ld, time = %e, dt=%e\n", clock.cycles(), clock.time(), dt);
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return {clock.cycles(), problem.world.maximum(elapsed.count())};
}
