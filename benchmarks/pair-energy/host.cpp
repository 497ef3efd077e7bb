#include "host.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "pair.h"

int enzyme_const, enzyme_dup;

Numbers makePositions(int count) {
  constexpr double spacing = 1.15, shake = 0.1;
  const int edge = static_cast<int>(std::ceil(std::cbrt(count)));
  std::mt19937 random(1);
  Numbers positions(3 * count);
  for (int particle = 0; particle < count; ++particle) {
    const int site[3] = {particle % edge, particle / edge % edge, particle / edge / edge};
    for (int axis = 0; axis < 3; ++axis)
      positions[axis * count + particle] = spacing * site[axis] + shake * (random() / double(random.max()) - 0.5);
  }
  return positions;
}

Numbers hostEnergies(const Numbers &positions) {
  const int count = positions.size() / 3;
  Numbers energies(count);
  for (int self = 0; self < count; ++self) storeEnergy(positions.data(), count, self, energies.data());
  return energies;
}

Numbers hostGradient(const Numbers &positions) {
  const int count = positions.size() / 3;
  Numbers gradient(3 * count);
  for (int self = 0; self < count; ++self) storeGradient(positions.data(), count, self, gradient.data());
  return gradient;
}

double differenceError(const Numbers &positions, const Numbers &gradient) {
  constexpr double step = 1e-6;
  constexpr int samples = 64;
  const int count = positions.size() / 3;
  Numbers differences = gradient;
  for (int self = 0; self < count; self += std::max(1, count / samples)) {
    for (int axis = 0; axis < 3; ++axis) {
      const auto energyAt = [&](double shift) {
        double own[3] = {positions[self], positions[count + self], positions[2 * count + self]};
        own[axis] += shift;
        return particleEnergy(own, positions.data(), count, self);
      };
      differences[axis * count + self] = (energyAt(step) - energyAt(-step)) / (2 * step);
    }
  }
  return relativeError(gradient, differences);
}

double relativeError(const Numbers &found, const Numbers &expected) {
  double gap = 0, scale = 0;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const double difference = std::abs(found[index] - expected[index]);
    if (std::isnan(difference)) return difference;
    gap = std::max(gap, difference);
    scale = std::max(scale, std::abs(expected[index]));
  }
  return gap / scale;
}
