#include <GASPI.h>

#include <GaspiCxx/Runtime.hpp>
