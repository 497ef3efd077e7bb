// The command line.
#pragma once

#include <limits>
#include <vector>

#include "world.h"

struct Options {
  long size = 30;
  long cycle_limit = std::numeric_limits<long>::max();
  bool quiet = false;
  bool progress = false;
  bool help = false;
  bool verify = false;
  // The method is discontinuous where a zone's viscosity switches off, and a difference across such a jump means
  // nothing. Smaller steps are tried in turn; a wrong gradient matches none.
  std::vector<double> verify_steps{1e-6, 1e-7, 1e-8};
  double verify_tolerance = 1e-6;
  double viscosity_limit = 1e12;
};

// Bad input ends the run with kExitBadInput.
Options parse_options(const World& world, int argc, char** argv, bool is_gradient);
void print_help(const char* program);
