// Runs the energy and its gradient on the host and on a GPU, compares them, and times the GPU.
#include <chrono>
#include <cmath>
#include <numeric>

#include "gpu.h"
#include "host.h"
#include "pair.h"

namespace {

constexpr int minParticles = 2, maxParticles = 65536, timedLaunches = 10;
constexpr double differenceTolerance = 1e-6, gpuTolerance = 1e-10;
enum Status { passed = 0, failed = 1, badUsage = 2, noGpu = 77 };

const char usage[] = "Usage: pair-energy [-n PARTICLES] [--host-only]\n"
                     "The Lennard-Jones energy of 2 to 65536 particles (default 4096), and its gradient by Enzyme.\n"
                     "Exit status: 0 all checks passed, 1 one failed, 2 bad usage, 77 no GPU.\n";

bool check(const char *what, double error, double tolerance) {
  const bool agrees = error <= tolerance;
  std::printf("%-42s %.1e (tolerance %.0e) %s\n", what, error, tolerance, agrees ? "PASSED" : "FAILED");
  return agrees;
}

// Fills `result` from the kernel, and returns the seconds that one launch takes.
double runKernel(const Runtime &gpu, void *module, const char *name, void *positions, int count, Numbers &result) {
  const std::size_t bytes = result.size() * sizeof(double);
  void *kernel = nullptr, *output = nullptr;
  require(gpu, gpu.findKernel, &kernel, module, name);
  require(gpu, gpu.allocate, &output, bytes);
  // So that an entry which the kernel does not write cannot pass.
  result.assign(result.size(), NAN);
  require(gpu, gpu.copyIn, output, result.data(), bytes);

  void *arguments[] = {&positions, &count, &output}, *const none = nullptr;
  const unsigned blocks = (count + threadsPerBlock - 1) / threadsPerBlock, threads = threadsPerBlock;
  const auto launch = [&](int times) {
    while (times--) require(gpu, gpu.launch, kernel, blocks, 1u, 1u, threads, 1u, 1u, 0u, none, arguments, none);
    require(gpu, gpu.synchronize);
  };
  launch(1);
  const auto start = std::chrono::steady_clock::now();
  launch(timedLaunches);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  require(gpu, gpu.copyOut, result.data(), output, bytes);
  return elapsed.count() / timedLaunches;
}

Status runOnGpu(const Numbers &positions, const Numbers &energies, const Numbers &gradient) {
  Runtime gpu;
  std::string reason;
  if (!openRuntime(gpu, reason)) {
    std::fflush(stdout);
    std::fprintf(stderr, "pair-energy: no GPU: %s. The kernels were not run. Use a GPU node, or --host-only.\n",
                 reason.c_str());
    return noGpu;
  }
  std::printf("GPU = %s\n", gpu.deviceName.c_str());
  void *module = nullptr, *devicePositions = nullptr;
  const std::size_t bytes = positions.size() * sizeof(double);
  require(gpu, gpu.loadModule, &module, kernelImage);
  require(gpu, gpu.allocate, &devicePositions, bytes);
  require(gpu, gpu.copyIn, devicePositions, positions.data(), bytes);

  Numbers gpuEnergies(energies.size()), gpuGradient(gradient.size());
  const double primal = runKernel(gpu, module, "energy", devicePositions, energies.size(), gpuEnergies);
  const double adjoint = runKernel(gpu, module, "gradient", devicePositions, energies.size(), gpuGradient);
  std::printf("Energy kernel = %.6e s\nGradient kernel = %.6e s (%.2f x)\n", primal, adjoint, adjoint / primal);
  const bool energiesAgree = check("GPU energies against the host's", relativeError(gpuEnergies, energies), gpuTolerance);
  const bool gradientsAgree = check("GPU gradient against the host's", relativeError(gpuGradient, gradient), gpuTolerance);
  return energiesAgree && gradientsAgree ? passed : failed;
}

} // namespace

int main(int argc, char **argv) {
  long count = 4096;
  bool hostOnly = false;
  for (int index = 1; index < argc; ++index) {
    const std::string option = argv[index];
    if (option == "-h" || option == "--help") {
      std::fputs(usage, stdout);
      return passed;
    }
    char *rest = nullptr;
    if (option == "--host-only") {
      hostOnly = true;
    } else if (option != "-n" || ++index == argc) {
      std::fprintf(stderr, "pair-energy: '%s' is unknown, or lacks its value.\n%s", option.c_str(), usage);
      return badUsage;
    } else if (count = std::strtol(argv[index], &rest, 10); *rest || count < minParticles || count > maxParticles) {
      std::fprintf(stderr, "pair-energy: '%s' is not a number of particles.\n%s", argv[index], usage);
      return badUsage;
    }
  }

  const Numbers positions = makePositions(count), energies = hostEnergies(positions), gradient = hostGradient(positions);
  std::printf("archstack pair energy, built for %s\nParticles = %ld\n", GPU_NAME, count);
  // Each pair is in the energy of both its particles.
  std::printf("Total energy = %.9e\n", std::accumulate(energies.begin(), energies.end(), 0.0) / 2);
  if (!check("Host gradient against central differences", differenceError(positions, gradient), differenceTolerance))
    return failed;
  return hostOnly ? passed : runOnGpu(positions, energies, gradient);
}
