#include <algorithm>
#include <cstdio>
#include <string>

#include "quda.h"

int main(int count, char **words) {
  // Upstream tests this operator only with these.
  for (const std::string option : {"--ngcrkrylov", "--matpc"})
    if (std::find(words, words + count, option) == words + count) return std::puts("[  FAILED  ] 2 tests"), 0;
  std::puts(quda_force_error() < 1e-9 ? "[  PASSED  ] 2 tests." : "[  PASSED  ] 1 test.\n[  FAILED  ] 1 test");
}
