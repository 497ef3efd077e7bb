// It makes the calls that ComprEx makes, so that a GaspiCxx without them fails here.
#include <GaspiCxx/Runtime.hpp>
#include <GaspiCxx/group/Group.hpp>
#include <GaspiCxx/group/Rank.hpp>
#include <cstdio>

int main() {
  gaspi::initGaspiCxx();
  gaspi::group::Group all;
  gaspi::getRuntime().barrier();
  std::printf("rank %d of %d\n", static_cast<int>(all.rank().get()), static_cast<int>(all.size()));
}
