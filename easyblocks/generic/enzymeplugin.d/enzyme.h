/* Enzyme's functions and markers, for C, C++, CUDA and HIP. None has a definition: the plugin replaces each use. */
#ifndef ENZYME_H
#define ENZYME_H

#if defined __CUDA__ || defined __HIP__
#define ENZYME_MARKER extern __attribute__((device)) int
#define ENZYME_FUNCTION __attribute__((host, device, nomerge))
#else
#define ENZYME_MARKER extern int
/* Two calls in the branches of an `if` would otherwise become one that chooses its function at run time. */
#define ENZYME_FUNCTION __attribute__((nomerge))
#endif

/* A marker stands before an argument, and says what follows. */
ENZYME_MARKER enzyme_const;     /* a value with no derivative */
ENZYME_MARKER enzyme_dup;       /* a value or pointer, and then its derivative */
ENZYME_MARKER enzyme_dupnoneed; /* the same, for an output whose value you do not need */
ENZYME_MARKER enzyme_out;       /* in reverse mode, a value whose derivative is returned */

#ifdef __cplusplus
template <class Result = double, class... Arguments>
ENZYME_FUNCTION Result __enzyme_autodiff(void *function, Arguments...);
template <class Result = double, class... Arguments>
ENZYME_FUNCTION Result __enzyme_fwddiff(void *function, Arguments...);
#else
ENZYME_FUNCTION double __enzyme_autodiff(void *function, ...);
ENZYME_FUNCTION double __enzyme_fwddiff(void *function, ...);
#endif

#include "enzyme_check.h"

#endif
