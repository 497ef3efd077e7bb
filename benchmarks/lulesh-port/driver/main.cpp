#include "modes.h"

int main(int argc, char** argv) {
  const World world(&argc, &argv);
  const Options options = parse_options(world, argc, argv, /*is_gradient=*/!FORWARD);
  if (options.help) {
    if (world.is_root()) print_help(argv[0]);
    return 0;
  }
#if FORWARD
  return run_primal(world, options);
#else
  return options.verify ? run_verification(world, options) : run_gradient(world, options);
#endif
}
