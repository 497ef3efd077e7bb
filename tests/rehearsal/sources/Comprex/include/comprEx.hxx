#include <threshold.hxx>
#include <comprEx.tpp>
