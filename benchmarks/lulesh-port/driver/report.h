// Output under the labels that the SC22 artifact's scripts look for. Only rank 0 prints, and not under -q.
#pragma once

#include "run.h"

void print_header(const Problem& problem, const Options& options, bool is_gradient);
void print_results(const Problem& problem, const Options& options, RunSummary run);
