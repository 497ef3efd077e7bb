void square(double *x) { *x *= *x; }
