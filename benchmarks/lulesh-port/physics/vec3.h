// Scalar and 3-vector arithmetic for the bodies of vectorised loops: always inlined, and free of branches.
#pragma once

#define INLINE inline __attribute__((always_inline))

// Both values are computed before the choice, so this becomes a select and not a branch.
INLINE double pick(bool condition, double if_true, double if_false) { return condition ? if_true : if_false; }
INLINE double smaller(double a, double b) { return pick(a < b, a, b); }
INLINE double larger(double a, double b) { return pick(a > b, a, b); }
INLINE double magnitude(double a) { return __builtin_fabs(a); }
INLINE double square_root(double a) { return __builtin_sqrt(a); }

// The cut-off of energies, pressures, viscosities and velocities.
INLINE double cut(double a) { return pick(magnitude(a) < 1e-7, 0.0, a); }

struct Vec3 {
  double x, y, z;
};

INLINE Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
INLINE Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
INLINE Vec3 operator-(Vec3 a) { return {-a.x, -a.y, -a.z}; }
INLINE Vec3 operator*(double s, Vec3 a) { return {s * a.x, s * a.y, s * a.z}; }
INLINE double dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE double norm_squared(Vec3 a) { return dot(a, a); }
INLINE Vec3 cross(Vec3 a, Vec3 b) { return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }

// A 3 x 3 matrix, by rows.
struct Mat3 {
  Vec3 x, y, z;
};

INLINE Mat3 outer(Vec3 a, Vec3 b) { return {a.x * b, a.y * b, a.z * b}; }
INLINE Mat3 operator+(Mat3 a, Mat3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
INLINE Mat3 operator*(double s, Mat3 a) { return {s * a.x, s * a.y, s * a.z}; }
INLINE Vec3 operator*(Mat3 m, Vec3 a) { return {dot(m.x, a), dot(m.y, a), dot(m.z, a)}; }
