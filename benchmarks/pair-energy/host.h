// The problem, and what the host computes of it.
#pragma once

#include <vector>

using Numbers = std::vector<double>;

// A cubic lattice near the potential's minimum, shaken by a fixed random sequence.
Numbers makePositions(int count);

Numbers hostEnergies(const Numbers &positions);
Numbers hostGradient(const Numbers &positions);

// The largest gap between the gradient and central differences at a sample of coordinates, relative to its largest entry.
double differenceError(const Numbers &positions, const Numbers &gradient);

// The largest gap between the two, relative to the largest expected entry. NaN anywhere gives NaN.
double relativeError(const Numbers &found, const Numbers &expected);
