// The three ways to run. Each returns the exit status. Only gradient executables link the last two.
#pragma once

#include "options.h"

int run_primal(const World& world, const Options& options);
int run_gradient(const World& world, const Options& options);
int run_verification(const World& world, const Options& options);
