#include "problem.h"

#include <algorithm>
#include <cmath>

#include "threads.h"

namespace {

constexpr double kMeshEdge = 1.125;

int edge_of_rank_cube(const World& world) {
  int edge = 1;
  while ((edge + 1) * (edge + 1) * (edge + 1) <= world.size()) ++edge;
  if (edge * edge * edge != world.size())
    world.fail(kExitBadInput, "the number of ranks must be a cube, and %d is not; use %d or %d", world.size(),
               edge * edge * edge, (edge + 1) * (edge + 1) * (edge + 1));
  return edge;
}

// `index` counts nodes along one axis of the whole mesh. A node's mass is m/8 from each of its zones on any rank,
// which on this mesh is a product of one factor per axis.
LayerConstants layer_at(long index, long last_index) {
  return {{}, index == 0 || index == last_index ? 2.0 : 1.0, index == 0 ? 0.0 : 1.0};
}

}  // namespace

Problem::Problem(const World& world, long size, Needs needs)
    : world(world), ranks_per_edge(edge_of_rank_cube(world)), storage(world, Layout::of_size(size), needs) {
  domain_.layout = Layout::of_size(size);
  domain_.threads = thread_count();
  domain_.rates = storage.rates;
  extremes_.resize(domain_.threads);
  domain_.extremes = extremes_.data();
  find_neighbours();
  fill_constants();
  reset(initial_energy());
}

void Problem::find_neighbours() {
  domain_.is_alone = ranks_per_edge == 1;
  for (int axis = 0, stride = 1; axis < 3; ++axis, stride *= ranks_per_edge) {
    const int place = domain_.place[axis] = world.rank() / stride % ranks_per_edge;
    domain_.neighbour[axis][0] = place > 0 ? world.rank() - stride : kNoNeighbour;
    domain_.neighbour[axis][1] = place + 1 < ranks_per_edge ? world.rank() + stride : kNoNeighbour;
  }
}

void Problem::fill_constants() {
  const Layout at = layout();
  const long global_size = at.size * ranks_per_edge;
  step_.edge = kMeshEdge / global_size;
  step_.zone_volume = step_.edge * step_.edge * step_.edge;

  columns_.resize(at.columns + 1);
  for (long column = 0; column <= at.columns; ++column)
    for (long lane = 0; lane < kLanes; ++lane) {
      const long i = at.index_in_row(column, lane);
      const LayerConstants at_x = layer_at(domain_.place[0] * at.size + i, global_size);
      columns_[column].is_zone[lane] = i < at.size;
      columns_[column].inverse_mass[lane] = i <= at.size ? at_x.inverse_mass_factor / step_.zone_volume : 0;
      columns_[column].moves_in_x[lane] = at_x.moves_across;
    }
  for (long index = 0; index <= at.size; ++index) {
    y_layers_.push_back(layer_at(domain_.place[1] * at.size + index, global_size));
    z_layers_.push_back(layer_at(domain_.place[2] * at.size + index, global_size));
  }
  domain_.step = &step_;
  domain_.columns = columns_.data();
  domain_.y_layers = y_layers_.data();
  domain_.z_layers = z_layers_.data();
}

double Problem::initial_energy() const {
  const double scale = layout().size * ranks_per_edge / 45.0;
  return 3.948746e7 * scale * scale * scale;
}

double Problem::first_step() const { return 0.5 * step_.edge / std::sqrt(2 * initial_energy()); }

void Problem::reset(double origin_energy) {
  const Layout at = layout();
  const State state = storage.primal.before;
  const auto coordinate = [&](int axis, long index) {
    return kMeshEdge * (domain_.place[axis] * at.size + index) / (at.size * ranks_per_edge);
  };
  storage.clear(state);
  for (long k = 0; k <= at.size; ++k)
    for (long j = 0; j <= at.size; ++j)
      for (long column = 0; column <= at.columns; ++column)
        for (long lane = 0; lane < kLanes; ++lane) {
          // Padding nodes never move. They lie far out, so that the blast cannot flatten a padding zone.
          const long i = at.index_in_row(column, lane);
          const double x = coordinate(0, i) + (i > at.size ? 100 * kMeshEdge : 0);
          state.nodes[at.node(column, j, k)].position.set(lane, {x, coordinate(1, j), coordinate(2, k)});
        }
  for (long block = 0; block < at.zone_blocks(); ++block) std::fill_n(state.zones[block].volume.value, kLanes, 1.0);
  if (world.is_root()) energy(state, 0, 0) = origin_energy;
}

const Domain* Problem::prepare_cycle(double dt) {
  step_.dt = dt;
  std::fill(extremes_.begin(), extremes_.end(), Extremes{});
  return &domain_;
}

double Problem::largest(Lanes Extremes::* quantity) const {
  double result = 0;
  for (const Extremes& of_thread : extremes_)
    for (double value : (of_thread.*quantity).value) result = std::max(result, value);
  return result;
}

double& Problem::energy(State state, long i, long j) const {
  const Layout at = layout();
  return state.zones[at.zone(at.column_of_zone(i), j, 0)].energy[at.lane_of_zone(i)];
}
