#include <GASPI.h>

#include <GaspiCxx/Runtime.hpp>
#include <cstdlib>

void gaspi::initGaspiCxx() {
  int unused;
  if (gaspi_proc_init(GASPI_BLOCK)) std::abort();
}
int gaspi::group::Group::get() const {
  gaspi_rank_t rank;
  return gaspi_proc_rank(&rank), std::getenv("STAND_IN_IS_WRONG") ? 0 : rank;
}
int gaspi::group::Group::size() const {
  gaspi_rank_t ranks;
  return gaspi_proc_num(&ranks), ranks;
}
