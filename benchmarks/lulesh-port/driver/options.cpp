#include "options.h"

#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

// Keeps message lengths well inside MPI's int; one rank of this size already needs 250 GiB.
constexpr long kLargestSize = 1000;
constexpr long kLargestCount = std::numeric_limits<int>::max();

class Arguments {
 public:
  Arguments(const World& world, int argc, char** argv) : world_(world), next_(argv + 1), end_(argv + argc) {}

  bool done() const { return next_ >= end_; }
  const char* take_flag() { return flag_ = *next_++; }

  long take_integer(long least, long most) {
    if (done()) world_.fail(kExitBadInput, "%s needs a value; give an integer from %ld to %ld", flag_, least, most);
    const char* text = *next_++;
    char* rest;
    errno = 0;
    const long value = std::strtol(text, &rest, 10);
    if (rest == text || *rest || errno || value < least || value > most)
      world_.fail(kExitBadInput, "%s cannot be '%.80s'; give an integer from %ld to %ld", flag_, text, least, most);
    return value;
  }

  double take_positive(double below) {
    if (done()) world_.fail(kExitBadInput, "%s needs a value; give a number above 0 and below %g", flag_, below);
    const char* text = *next_++;
    char* rest;
    const double value = std::strtod(text, &rest);
    if (*rest || !(value > 0 && value < below))
      world_.fail(kExitBadInput, "%s cannot be '%.80s'; give a number above 0 and below %g", flag_, text, below);
    return value;
  }

 private:
  const World& world_;
  char **next_, **end_;
  const char* flag_ = "";
};

}  // namespace

Options parse_options(const World& world, int argc, char** argv, bool is_gradient) {
  Options options;
  const char* verify_setting = nullptr;
  for (Arguments arguments(world, argc, argv); !arguments.done();) {
    const std::string_view flag = arguments.take_flag();
    if (flag == "-s") {
      options.size = arguments.take_integer(1, kLargestSize);
    } else if (flag == "-i") {
      options.cycle_limit = arguments.take_integer(1, kLargestCount);
    } else if (flag == "-q") {
      options.quiet = true;
    } else if (flag == "-p") {
      options.progress = true;
    } else if (flag == "-r" || flag == "-b" || flag == "-c") {
      arguments.take_integer(0, kLargestCount);
    } else if (flag == "--q-limit") {
      options.viscosity_limit = arguments.take_positive(1e300);
    } else if (flag == "--verify") {
      options.verify = true;
    } else if (flag == "--verify-step") {
      options.verify_steps = {arguments.take_positive(1)};
      verify_setting = flag.data();
    } else if (flag == "--verify-tolerance") {
      options.verify_tolerance = arguments.take_positive(1);
      verify_setting = flag.data();
    } else if (flag == "-h" || flag == "--help") {
      options.help = true;
      return options;
    } else {
      world.fail(kExitBadInput, "unknown option '%.80s'; -h lists the options", flag.data());
    }
  }
  if (options.verify && !is_gradient)
    world.fail(kExitBadInput, "--verify checks a gradient, and this executable has none; run a *-gradient.exe");
  if (verify_setting && !options.verify)
    world.fail(kExitBadInput, "%s has no effect by itself; add --verify", verify_setting);
  return options;
}

void print_help(const char* program) {
  const Options defaults;
  std::printf(
      "Usage: %s [options]\n"
      "archstack's port of LULESH: the Sedov blast wave. It is not LLNL's code.\n"
      "\n"
      "  -s N                  zones along each edge of a rank's cube, 1 to %ld (default %ld)\n"
      "  -i N                  stop after N cycles (default: run to the stop time)\n"
      "  -p                    print the time and the step of every cycle\n"
      "  -q                    print nothing but errors and the result of --verify\n"
      "  -r N, -b N, -c N      accepted and ignored: the port has one material region\n"
      "  --q-limit X           abort if the artificial viscosity exceeds X (default %g)\n"
      "  -h, --help            print this text\n"
      "\n"
      "Gradient executables:\n"
      "  --verify              compare dE/dE0 through all cycles with a central difference\n"
      "  --verify-step X       relative change of E0 in the difference (default: 1e-6, then 1e-7, then 1e-8)\n"
      "  --verify-tolerance X  largest relative disagreement that passes (default %g)\n"
      "\n"
      "MPI executables need a cubic number of ranks. OMP_NUM_THREADS sets the threads of OpenMP ones.\n"
      "Exit status: 0 success; 1 numerical abort or failed verification; 2 bad input.\n",
      program, kLargestSize, defaults.size, defaults.viscosity_limit, defaults.verify_tolerance);
}
