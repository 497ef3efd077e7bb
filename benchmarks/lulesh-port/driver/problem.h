// The Sedov problem: this rank's part of the mesh, and the state it starts from.
#pragma once

#include <utility>
#include <vector>

#include "storage.h"

class Problem {
 public:
  // Ends the run with kExitBadInput unless the number of ranks is a cube.
  Problem(const World& world, long size, Needs needs);

  double initial_energy() const;
  double first_step() const;
  // Puts the initial state, with this energy in the origin zone, into storage.primal.before.
  void reset(double origin_energy);

  // Sets the step and forgets the last cycle's extremes.
  const Domain* prepare_cycle(double dt);
  // Makes the state that a cycle wrote the one that the next cycle reads.
  void accept_cycle() { std::swap(storage.primal.before, storage.primal.after); }
  // Over this rank's zones in the last cycle.
  double largest(Lanes Extremes::* quantity) const;

  const Layout& layout() const { return domain_.layout; }
  // In the plane k = 0 of this rank. The origin zone is (0, 0) on rank 0.
  double& energy(State state, long i, long j) const;

  const World& world;
  const int ranks_per_edge;
  Storage storage;

 private:
  void find_neighbours();
  void fill_constants();

  StepConstants step_{};
  std::vector<ColumnConstants> columns_;
  std::vector<LayerConstants> y_layers_, z_layers_;
  std::vector<Extremes> extremes_;
  Domain domain_{};
};
