#pragma once
#include <memory>
#include <vector>

struct Apollo {
  struct Timer {
    virtual ~Timer() = default;
    virtual void stop() = 0;
    virtual bool isDone(double &metric) = 0;
  };
  struct RegionContext {
    float feature;
    int policy;
    std::unique_ptr<Timer> timer;
    bool is_synchronous;
  };
  struct Region {
    enum TimingKind { TIMING_SYNC, TIMING_CUDA_ASYNC, TIMING_HIP_ASYNC };
    Region(int features, const char *name, int policies);
    RegionContext *begin(TimingKind timing);
    void setFeature(RegionContext *context, float value) { context->feature = value; }
    int getPolicyIndex(RegionContext *context);
    void end(RegionContext *context);
    void collectPendingContexts();
  };
};
