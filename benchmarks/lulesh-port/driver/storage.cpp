#include "storage.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <string>

#include "threads.h"

namespace {

constexpr double kGiB = 1024.0 * 1024 * 1024;

double free_on_host() {
  std::ifstream meminfo("/proc/meminfo");
  double kibibytes;
  for (std::string line; std::getline(meminfo, line);)
    if (std::sscanf(line.c_str(), "MemAvailable: %lf", &kibibytes) == 1) return 1024 * kibibytes;
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

// The tightest cgroup v2 limit on this process, as a batch system or a container sets it.
double cgroup_limit() {
  double least = HUGE_VAL;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.rfind("0::/", 0) != 0) continue;
    const std::string group = line.substr(3) + "/";
    for (auto slash = group.find('/'); slash != std::string::npos; slash = group.find('/', slash + 1)) {
      std::ifstream file("/sys/fs/cgroup" + group.substr(0, slash) + "/memory.max");
      if (double limit; file >> limit) least = std::min(least, limit);
    }
  }
  return least;
}

}  // namespace

Storage::Storage(const World& world, Layout layout, Needs needs) : layout_(layout) {
  take_all(needs);  // With no memory yet, this only counts.
  const std::size_t bytes = used_;

  // Linux grants more than it has and kills the process later, so a successful mmap proves little.
  // Ranks share a host's memory, but may each have a cgroup of their own.
  const double need = static_cast<double>(bytes);
  const double shortfall =
      world.maximum(std::max(need * world.ranks_on_this_host() - free_on_host(), need - cgroup_limit()));
  if (shortfall > 0)
    world.fail(kExitBadInput,
               "not enough memory: -s %ld needs %.2f GiB per rank, and a host or job is %.2f GiB short; "
               "use a smaller -s or fewer ranks per host",
               layout.size, bytes / kGiB, shortfall / kGiB);

  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (world.maximum(memory == MAP_FAILED) > 0)
    world.fail(kExitBadInput,
               "not enough memory: the system refused the %.2f GiB per rank that -s %ld needs; "
               "use a smaller -s or raise the limit (ulimit -v)",
               bytes / kGiB, layout.size);
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);  // Only a hint: the run is the same if it is refused.
#endif
  memory_ = static_cast<char*>(memory);
  take_all(needs);
}

Storage::~Storage() { munmap(memory_, used_); }

template <class Block>
Block* Storage::take(long count) {
  const std::size_t offset = used_, bytes = count * sizeof(Block);
  used_ += (bytes + sizeof(Lanes) - 1) / sizeof(Lanes) * sizeof(Lanes);
  if (!memory_) return nullptr;
  clear_in_parallel(memory_ + offset, bytes);
  return reinterpret_cast<Block*>(memory_ + offset);
}

State Storage::take_state() { return {take<NodeBlock>(layout_.node_blocks()), take<ZoneBlock>(layout_.zone_blocks())}; }

Fields Storage::take_fields() {
  return {
      take_state(),
      take_state(),
      {take<VectorLanes>(layout_.node_blocks()), take<StrainBlock>(layout_.zone_blocks()),
       take<Lanes>(layout_.slope_xi_blocks()), take<Lanes>(layout_.slope_blocks()), take<Lanes>(layout_.slope_blocks()),
       take<double>(layout_.message_length()), take<double>(layout_.message_length())}};
}

void Storage::take_all(Needs needs) {
  used_ = 0;
  primal = take_fields();
  rates = take<RateBlock>(layout_.zone_blocks());
  if (needs.adjoint) adjoint = take_fields();
  checkpoints.resize(needs.checkpoints);
  for (State& checkpoint : checkpoints) checkpoint = take_state();
}

void Storage::copy(State from, State to) const {
  std::copy_n(from.nodes, layout_.node_blocks(), to.nodes);
  std::copy_n(from.zones, layout_.zone_blocks(), to.zones);
}

void Storage::clear(State state) const {
  clear_in_parallel(state.nodes, layout_.node_blocks() * sizeof(NodeBlock));
  clear_in_parallel(state.zones, layout_.zone_blocks() * sizeof(ZoneBlock));
}
