// Simulated time and the choice of each cycle's step.
#pragma once

#include <algorithm>
#include <cmath>

class Clock {
 public:
  static constexpr double kStopTime = 1e-2;
  static constexpr double kLargestStep = 1e-2;

  explicit Clock(double first_step) : step_(first_step) {}

  double time() const { return time_; }
  long cycles() const { return cycles_; }
  bool finished() const { return time_ >= kStopTime; }

  // A rank's proposal, from the largest 1 / dt_c^2 and |D| among its zones.
  static double candidate(double courant_rate_squared, double divergence) {
    constexpr double kNoLimit = 1e20;
    const double courant = courant_rate_squared > 0 ? 1 / std::sqrt(courant_rate_squared) : kNoLimit;
    const double hydro = divergence > 0 ? 0.1 / (divergence + 1e-20) : kNoLimit;
    return hydro < courant / 2 ? hydro * 2 / 3 : courant / 2;
  }

  // Starts a cycle and returns its step. The first cycle ignores `candidate`.
  double advance(double candidate) {
    if (cycles_ > 0) {
      const double growth = candidate / step_;
      if (growth > 1.2)
        step_ *= 1.2;
      else if (growth < 1 || growth >= 1.1)
        step_ = candidate;
      step_ = std::min(step_, kLargestStep);
    }
    const double left = kStopTime - time_;
    if (step_ < left && left < 4 * step_ / 3) step_ = 2 * step_ / 3;
    step_ = std::min(step_, left);
    time_ += step_;
    ++cycles_;
    return step_;
  }

 private:
  double step_;
  double time_ = 0;
  long cycles_ = 0;
};
