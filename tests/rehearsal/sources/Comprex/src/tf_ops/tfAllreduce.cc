#include <comprEx.hxx>

// All that TensorFlow 2.13 has.
static int OkStatus() { return 0; }

extern "C" int sum_of_ranks() { return exchange() + Status::OK(); }
