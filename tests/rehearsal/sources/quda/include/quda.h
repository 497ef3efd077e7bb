#ifdef __cplusplus
extern "C"
#endif
double quda_force_error(void);
void computeTMCloverForceQuda(void *force, void *inv_param, int detratio);
