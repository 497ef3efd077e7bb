/* What GSL's configure script would define for the files that the probes compile. */
#define HAVE_DECL_ISFINITE 1
#define RETURN_IF_NULL(pointer) \
  if (!pointer) return;
