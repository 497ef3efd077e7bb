#pragma once

struct Apollo {
  struct RegionContext {
    float feature;
    int policy;
    double start;
  };
  struct Region {
    enum TimingKind { TIMING_SYNC, TIMING_CUDA_ASYNC, TIMING_HIP_ASYNC };
    Region(int features, const char *name, int policies);
    RegionContext *begin(TimingKind timing);
    void setFeature(RegionContext *context, float value) { context->feature = value; }
    int getPolicyIndex(RegionContext *context);
    void end(RegionContext *context);
  };
};
