// Heat that spreads along a rod. Each rank has `cells` of its cells, and a ghost cell at each end of those.
#pragma once

// Fills the ghost cells from the neighbouring ranks. At the rod's two ends they keep their values.
void exchange_halo(double* temperature, int cells, int rank, int ranks);

// Lets the heat spread, and returns how far the whole rod then is from a temperature of 1.
double misfit(const double* conductivity, int cells, int steps, int rank, int ranks);
