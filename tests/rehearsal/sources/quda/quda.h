#ifdef __cplusplus
extern "C"
#endif
double quda_force_error(void);
