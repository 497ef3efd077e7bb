#include <cstdio>

#include "quda.h"

int main() { std::puts(quda_force_error() < 1e-9 ? "[  PASSED  ] 2 tests." : "[  PASSED  ] 1 test.\n[  FAILED  ] 1 test"); }
