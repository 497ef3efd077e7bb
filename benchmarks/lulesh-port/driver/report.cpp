#include "report.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "threads.h"

namespace {

void print_symmetry(const Problem& problem) {
  const State state = problem.storage.primal.before;
  double largest = 0, total = 0, largest_relative = 0;
  for (long j = 0; j < problem.layout().size; ++j)
    for (long i = 0; i < j; ++i) {
      const double a = problem.energy(state, i, j), b = problem.energy(state, j, i);
      const double difference = std::fabs(a - b);
      total += difference;
      largest = std::max(largest, difference);
      if (difference > 0)
        largest_relative = std::max(largest_relative, difference / std::max(std::fabs(a), std::fabs(b)));
    }
  std::printf("   Testing Plane 0 of Energy Array on rank 0:\n");
  std::printf("        MaxAbsDiff   = %.6e\n", largest);
  std::printf("        TotalAbsDiff = %.6e\n", total);
  std::printf("        MaxRelDiff   = %.6e\n\n", largest_relative);
}

}  // namespace

void print_header(const Problem& problem, const Options& options, bool is_gradient) {
  if (options.quiet || !problem.world.is_root()) return;
  const long size = options.size;
  std::printf("archstack LULESH port (%s): not LLNL's code, and its FOM is not LLNL's figure of merit\n",
              is_gradient ? "gradient" : "primal");
  std::printf("Running problem size %ld^3 per domain until completion\n", size);
  std::printf("Num processors: %d\n", problem.world.size());
  if (has_openmp()) std::printf("Num threads: %d\n", thread_count());
  std::printf("Total number of elements: %ld\n\n", size * size * size * problem.world.size());
  std::fflush(stdout);
}

void print_results(const Problem& problem, const Options& options, RunSummary run) {
  if (options.quiet || !problem.world.is_root()) return;
  const int ranks = problem.world.size();
  std::printf("Run completed:\n");
  std::printf("   Problem size        = %ld\n", options.size);
  std::printf("   MPI tasks           = %d\n", ranks);
  std::printf("   Iteration count     = %ld\n", run.cycles);
  std::printf("   Final Origin Energy = %.6e\n", problem.energy(problem.storage.primal.before, 0, 0));
  print_symmetry(problem);

  const double zone_cycles = std::pow(options.size, 3) * run.cycles;
  std::printf("Elapsed time         = %.9f (s)\n", run.seconds);
  std::printf("Grind time (us/z/c)  = %.9g (per dom)  ( %.9f overall)\n", 1e6 * run.seconds / zone_cycles, run.seconds);
  std::printf("FOM                  = %.9g (z/s)\n", zone_cycles * ranks / (1000 * run.seconds));
}
