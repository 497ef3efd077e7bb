// The time loop.
#pragma once

#include <functional>

#include "options.h"
#include "problem.h"

struct RunSummary {
  long cycles;
  double seconds;  // of the slowest rank
};

// Calls `cycle`, which must take storage.primal from `before` to `after`, until the stop time or the cycle limit.
// A collapsed zone or too much viscosity on any rank ends them all with kExitFailed.
RunSummary run_to_end(Problem& problem, const Options& options, const std::function<void(const Domain*)>& cycle);
