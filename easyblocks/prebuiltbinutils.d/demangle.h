/* The part of libiberty's interface with which profilers turn the symbols of C++ into names.
   conda-forge has the library, but not its header. */
#ifndef DEMANGLE_H
#define DEMANGLE_H

#define DMGL_NO_OPTS 0
#define DMGL_PARAMS (1 << 0)  /* show a function's parameters */
#define DMGL_ANSI (1 << 1)    /* show const and volatile */
#define DMGL_JAVA (1 << 2)
#define DMGL_VERBOSE (1 << 3) /* spell out std::string and the like */
#define DMGL_TYPES (1 << 4)   /* also take the name of a type */
#define DMGL_AUTO (1 << 8)
#define DMGL_GNU_V3 (1 << 14)

#ifdef __cplusplus
extern "C" {
#endif

/* Each returns a string for the caller to free, or NULL if the symbol is not a mangled one. */
char *cplus_demangle(const char *symbol, int options);
char *cplus_demangle_v3(const char *symbol, int options);

#ifdef __cplusplus
}
#endif

#endif
