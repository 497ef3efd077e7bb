#include <quda.h>

void add_force(void *force, int inv_param, int detratio) { computeTMCloverForceQuda(force, &inv_param, detratio); }
