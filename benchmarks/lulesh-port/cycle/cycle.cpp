#include "cycle.h"

#include "stages.h"
#include "sweep.h"
#include "waves.h"
#if USE_MPI
#include "halo.h"
#endif

void run_cycle(const Domain* domain, const Fields* fields) {
  const long size = domain->layout.size;
  if (can_run_as_waves(domain)) return run_as_waves(domain, fields);
  sweep<force_stage, 2>(domain, fields, size);
#if USE_MPI
  exchange_forces(domain, fields);
#endif
  sweep<motion_stage, 1>(domain, fields, size + 1);
  sweep<kinematics_stage, 2>(domain, fields, size);
#if USE_MPI
  exchange_slopes(domain, fields);
#endif
  sweep<energy_stage, 3>(domain, fields, size);
}

#if !FORWARD
// Enzyme consumes the first table early. The second stops the optimiser dropping the declarations before they are used.
#define RULE_TABLE(Name) \
  {reinterpret_cast<void*>(Name::run), reinterpret_cast<void*>(Name::forward), reinterpret_cast<void*>(Name::reverse)}
#define REGISTER_RULE(Name, kernel)                             \
  void* __enzyme_register_gradient_##Name[] = RULE_TABLE(Name); \
  __attribute__((used)) static void* keep_##Name[] = RULE_TABLE(Name);
FOR_EACH_KERNEL(REGISTER_RULE)

void run_cycle_and_adjoint(const Domain* domain, const Fields* fields, const Fields* adjoint) {
  // A rule takes an adjoint for every pointer, so the domain stands in as its own. Nothing uses it as one.
  __enzyme_autodiff(reinterpret_cast<void*>(run_cycle), enzyme_dup, domain, domain, enzyme_dup, fields, adjoint);
}
#endif
