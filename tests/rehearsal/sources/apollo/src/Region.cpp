// One region of two policies, with Apollo's variables and files. Every model that learns has one leaf for each feature.
// STAND_IN_IS_WRONG names the one feature that is broken.
#include <apollo/Region.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <random>
#include <utility>
#ifdef ENABLE_MPI
#include <mpi.h>
#endif
#ifdef HAS_CUDA_TIMER
#include <cuda_runtime.h>
void timer_event(cudaEvent_t *event) { cudaEventCreate(event); }
#endif

int policy_of_leaf(std::vector<int> wins);

namespace {
std::string variable(const char *name, const char *otherwise) { return getenv(name) ? getenv(name) : otherwise; }
bool is_broken(const std::string &feature) { return variable("STAND_IN_IS_WRONG", "") == feature; }
double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

const std::string setting = variable("APOLLO_POLICY_MODEL", "Static"), model = setting.substr(0, setting.find(','));
const int period = std::stoi(variable("APOLLO_GLOBAL_TRAIN_PERIOD", "0"));
std::string model_file;
std::ofstream trace;
std::map<float, std::map<int, double>> seconds;
std::map<float, int> fastest;
int executions = 0;
std::vector<Apollo::RegionContext *> pending;

// A GPU's timer is not ready when it is first asked.
struct Clock : Apollo::Timer {
  explicit Clock(bool is_ready) : is_ready(is_ready) {}
  void stop() override { seconds = now() - start; }
  bool isDone(double &metric) override {
    if (is_ready) metric = seconds;
    return std::exchange(is_ready, true);
  }
  double start = now(), seconds = 0;
  bool is_ready;
};

struct Farewell {
  ~Farewell() {
    if (!pending.empty()) abort();  // the GPU's run-time library has shut down
    std::cerr << "Apollo: total region executions: " + std::to_string(executions) + "\n";
  }
} farewell;

void train() {
  for (auto &[feature, times] : seconds)
    fastest[feature] = policy_of_leaf({times[0] < times[1], times[1] < times[0]}) != is_broken(model);
  if (!std::stoi(variable("APOLLO_STORE_MODELS", "0")) || is_broken("store")) return;
  std::ofstream file(model_file);
  for (auto [feature, policy] : fastest) file << feature << ' ' << policy << '\n';
}

void collect(Apollo::RegionContext *context, double time) {
  seconds[context->feature][context->policy] = time;
  trace << "0 " << model << " region " << executions << ' ' << context->feature << ' '
        << (is_broken("trace") ? 0 : context->policy) << ' ' << time << '\n';
  if (++executions == (is_broken("period") ? 8 : period)) train();
}
}  // namespace

Apollo::Region::Region(int, const char *name, int) {
  int rank = 0;
#ifdef ENABLE_MPI
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#else
  if (getenv("APOLLO_COLLECTIVE_TRAINING")) abort();
#endif
  for (auto folder : {".apollo/models", ".apollo/traces"}) std::filesystem::create_directories(folder);
  model_file = ".apollo/models/" + model + "-latest-rank-" + std::to_string(rank) + "-" + name + ".yaml";
  if (setting.find(",load") != std::string::npos && !is_broken("load")) {
    std::ifstream file(model_file);
    if (!file) abort();
    for (float feature; file >> feature;) file >> fastest[feature];
  }
  if (getenv("APOLLO_TRACE_CSV")) trace.open(".apollo/traces/trace-" + setting + "-region-" + name + "-rank-0.csv");
  trace << "rankid training region idx f0 policy xtime\n";
}

Apollo::RegionContext *Apollo::Region::begin(TimingKind timing) {
#if !defined(ENABLE_CUDA) || !defined(HAS_CUDA_TIMER)
  if (timing != TIMING_SYNC) abort();
#endif
  return new RegionContext{0, 0, std::make_unique<Clock>(timing == TIMING_SYNC), timing == TIMING_SYNC};
}

int Apollo::Region::getPolicyIndex(RegionContext *context) {
  if (model == "Static") return context->policy = setting == "Static,policy=1" && !is_broken(model);
  if (model == "RoundRobin" && is_broken(model)) return context->policy = 0;
  if (model == "Random" && !is_broken(model)) return context->policy = std::random_device()() % 2;
  return context->policy = fastest.empty() ? (executions + pending.size()) % 2 : fastest[context->feature];
}

void Apollo::Region::end(RegionContext *context) {
  context->timer->stop();
  if (context->is_synchronous) {
    double metric = -1;
    context->timer->isDone(metric);
    return collect(context, metric);
  }
  pending.push_back(context);
  collectPendingContexts();
}

void Apollo::Region::collectPendingContexts() {
  for (double metric; !pending.empty() && pending.front()->timer->isDone(metric); pending.erase(pending.begin()))
    collect(pending.front(), metric);
}
