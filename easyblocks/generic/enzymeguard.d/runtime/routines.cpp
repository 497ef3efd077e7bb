// Library functions, written so that Enzyme can differentiate them. In a derivative, archstack_own_NAME replaces NAME
// wherever a derivative reaches the call. All other calls still go to the library.
#include "blas.h"
#include "lapack.h"
#include "maths.h"
