// --verify: dE/dE0 from the adjoint of the whole run, against a central difference. Both replay the steps of the
// unperturbed run.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "modes.h"
#include "report.h"

namespace {

// Memory is that of this many states whatever the cycle count. 1000 cycles are each replayed at most 5 times.
constexpr int kCheckpoints = 8;

void replay(Problem& problem, const std::vector<double>& steps, long first, long count) {
  for (long cycle = first; cycle < first + count; ++cycle) {
    run_cycle(problem.prepare_cycle(steps[cycle]), &problem.storage.primal);
    problem.accept_cycle();
  }
}

// Griewank's binomial schedule: with c checkpoints, and no cycle replayed more than r times, C(c + r, c) cycles can be
// reversed. Returns how many of `count` to replay before the next checkpoint, so that the rest fit in c - 1.
long cycles_before_checkpoint(long count, long checkpoints) {
  long reach = 1, previous_reach = 1;
  for (long replays = 1; reach < count; ++replays) {
    previous_reach = reach;
    reach = reach * (checkpoints + replays) / replays;
  }
  return std::max(1L, count - (reach - previous_reach));
}

// Takes adjoint.after from the end of cycle first + count - 1 back to the start of cycle `first`, whose state is in
// checkpoint `level`.
void reverse(Problem& problem, const std::vector<double>& steps, long first, long count, int level) {
  Storage& storage = problem.storage;
  while (count > 0) {
    const bool can_checkpoint = level + 1 < kCheckpoints;
    const long ahead = can_checkpoint && count > 1 ? cycles_before_checkpoint(count, kCheckpoints - level) : count - 1;
    storage.copy(storage.checkpoints[level], storage.primal.before);
    replay(problem, steps, first, ahead);
    if (ahead + 1 == count) {
      run_cycle_and_adjoint(problem.prepare_cycle(steps[first + ahead]), &storage.primal, &storage.adjoint);
      std::swap(storage.adjoint.before, storage.adjoint.after);
    } else {
      storage.copy(storage.primal.before, storage.checkpoints[level + 1]);
      reverse(problem, steps, first + ahead, count - ahead, level + 1);
    }
    count = ahead;
  }
}

double adjoint_derivative(Problem& problem, const std::vector<double>& steps) {
  Storage& storage = problem.storage;
  problem.reset(problem.initial_energy());
  storage.copy(storage.primal.before, storage.checkpoints[0]);
  if (problem.world.is_root()) problem.energy(storage.adjoint.after, 0, 0) = 1;
  reverse(problem, steps, 0, steps.size(), 0);
  return problem.world.from_root(problem.energy(storage.adjoint.after, 0, 0));
}

double central_difference(Problem& problem, const std::vector<double>& steps, double relative_step) {
  const auto final_energy = [&](double initial_energy) {
    problem.reset(initial_energy);
    replay(problem, steps, 0, steps.size());
    return problem.world.from_root(problem.energy(problem.storage.primal.before, 0, 0));
  };
  const double high = problem.initial_energy() * (1 + relative_step);
  const double low = problem.initial_energy() * (1 - relative_step);
  const double final_high = final_energy(high), final_low = final_energy(low);
  return (final_high - final_low) / (high - low);
}

}  // namespace

int run_verification(const World& world, const Options& options) {
  Problem problem(world, options.size, Needs{/*adjoint=*/true, kCheckpoints});
  print_header(problem, options, /*is_gradient=*/true);
  std::vector<double> steps;
  const RunSummary run = run_to_end(problem, options, [&](const Domain* domain) {
    steps.push_back(domain->step->dt);
    run_cycle(domain, &problem.storage.primal);
  });
  print_results(problem, options, run);

  const double gradient = adjoint_derivative(problem, steps);
  double difference = NAN, disagreement = NAN, step = NAN;
  bool passed = false;
  for (auto next = options.verify_steps.begin(); !passed && next != options.verify_steps.end(); ++next) {
    step = *next;
    difference = central_difference(problem, steps, step);
    disagreement = std::fabs((gradient - difference) / difference);
    passed = disagreement <= options.verify_tolerance;  // False for NaN.
  }
  if (world.is_root()) {
    if (!options.quiet) std::printf("The times above are those of the primal run that fixed the steps.\n\n");
    std::printf("Gradient dE/dE0 = %.9e\n", gradient);
    std::printf("Central difference = %.9e (relative step %g)\n", difference, step);
    std::printf("Relative difference = %.3e (tolerance %g)\n", disagreement, options.verify_tolerance);
    std::printf("Verification %s\n", passed ? "PASSED" : "FAILED");
  }
  return passed ? 0 : kExitFailed;
}
