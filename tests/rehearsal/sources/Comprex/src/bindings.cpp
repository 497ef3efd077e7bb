#include <comprEx.hxx>

extern "C" int sum_of_ranks() { return exchange(); }
