// One cycle of the method, and its adjoint.
#pragma once

#include "layout.h"

constexpr int kNoNeighbour = -1;

// Everything a cycle uses that has no derivative.
struct Domain {
  Layout layout;
  long threads;
  StepConstants* step;
  ColumnConstants* columns;  // one for each column of node blocks
  LayerConstants *y_layers, *z_layers;
  RateBlock* rates;
  Extremes* extremes;   // one for each thread
  bool is_alone;        // the only rank
  int place[3];         // of this rank in the cube of ranks
  int neighbour[3][2];  // rank by axis and side (low, high), or kNoNeighbour
};

// All that one cycle hands to the next.
struct State {
  NodeBlock* nodes;
  ZoneBlock* zones;
};

// Values that live for one cycle.
struct Scratch {
  VectorLanes* force;
  StrainBlock* strain;
  Lanes *slope_xi, *slope_eta, *slope_zeta;
  double *outgoing, *incoming;
};

// A cycle only reads `before`, and never overwrites what a nonlinear kernel has read. The adjoint relies on that to
// recompute what it needs, and so keeps no tape of values.
struct Fields {
  State before, after;
  Scratch scratch;
};

void run_cycle(const Domain* domain, const Fields* fields);

// Runs the cycle, then its adjoint: consumes adjoint->after, leaving it zero, and adds to adjoint->before.
// Only gradient executables define it.
void run_cycle_and_adjoint(const Domain* domain, const Fields* fields, const Fields* adjoint);
