// Functions of the C library for which Enzyme has no rule, or a wrong one.
#pragma once

#include <math.h>

// math.h has no overloads for float in the global namespace of every C++ library, so float is computed as double.
#define FOR_BOTH_PRECISIONS(DEFINE) DEFINE(double, ) DEFINE(float, f)

namespace {

// Returns log Γ(x) for x > 0, by Stirling's series where that is exact to the last bit.
double log_gamma_of_positive(double x) {
  double product = 1;
  for (; x < 16; x++) product *= x;
  const double w = 1 / (x * x);
  const double series =
      1. / 12 - w * (1. / 360 - w * (1. / 1260 - w * (1. / 1680 - w * (1. / 1188 - w * 691 / 360360))));
  return (x - 0.5) * log(x) - x + 0.5 * log(2 * M_PI) + series / x - log(product);
}

double log_gamma(double x) {
  if (x > 0) return log_gamma_of_positive(x);
  return log(M_PI / fabs(sin(M_PI * x))) - log_gamma_of_positive(1 - x);
}

double gamma_sign(double x) { return x > 0 || sin(M_PI * x) > 0 ? 1 : -1; }

}  // namespace

#define DEFINE_MATHS(Real, suffix)                                                 \
  extern "C" void archstack_own_sincos##suffix(Real x, Real* sine, Real* cosine) { \
    *sine = sin##suffix(x);                                                        \
    *cosine = cos##suffix(x);                                                      \
  }                                                                                \
  extern "C" Real archstack_own_modf##suffix(Real x, Real* whole) {                \
    *whole = trunc##suffix(x);                                                     \
    return __builtin_isinf(x) ? 0 : x - *whole;                                    \
  }                                                                                \
  extern "C" Real archstack_own_remquo##suffix(Real x, Real y, int* quotient) {    \
    const Real times = nearbyint##suffix(x / y);                                   \
    *quotient = static_cast<long>(times) % 8;                                      \
    return fma##suffix(-times, y, x);                                              \
  }                                                                                \
  extern "C" Real archstack_own_lgamma##suffix(Real x) { return log_gamma(x); }    \
  extern "C" Real archstack_own_lgamma##suffix##_r(Real x, int* sign) {            \
    *sign = gamma_sign(x);                                                         \
    return log_gamma(x);                                                           \
  }                                                                                \
  extern "C" Real archstack_own_tgamma##suffix(Real x) { return gamma_sign(x) * exp(log_gamma(x)); }
FOR_BOTH_PRECISIONS(DEFINE_MATHS)

// The compiler calls these for the products and quotients of complex numbers.
#define DEFINE_COMPLEX(Real, multiply, divide, suffix)                                \
  extern "C" _Complex Real archstack_own_##multiply(Real a, Real b, Real c, Real d) { \
    return {a * c - b * d, a * d + b * c};                                            \
  }                                                                                   \
  extern "C" _Complex Real archstack_own_##divide(Real a, Real b, Real c, Real d) {   \
    const Real size = fabs##suffix(c) + fabs##suffix(d), p = c / size, q = d / size;  \
    return {(a * p + b * q) / (c * p + d * q), (b * p - a * q) / (c * p + d * q)};    \
  }
DEFINE_COMPLEX(double, __muldc3, __divdc3, )
DEFINE_COMPLEX(float, __mulsc3, __divsc3, f)

extern "C" _Complex double archstack_own_cexp(_Complex double z) {
  const double size = exp(__real__ z);
  return {size * cos(__imag__ z), size * sin(__imag__ z)};
}

extern "C" _Complex double archstack_own_clog(_Complex double z) {
  return {log(hypot(__real__ z, __imag__ z)), atan2(__imag__ z, __real__ z)};
}

extern "C" _Complex double archstack_own_csqrt(_Complex double z) {
  const double size = sqrt(hypot(__real__ z, __imag__ z)), angle = atan2(__imag__ z, __real__ z) / 2;
  return {size * cos(angle), size * sin(angle)};
}

extern "C" double archstack_own_cabs(_Complex double z) { return hypot(__real__ z, __imag__ z); }

extern "C" double archstack_own_carg(_Complex double z) { return atan2(__imag__ z, __real__ z); }
