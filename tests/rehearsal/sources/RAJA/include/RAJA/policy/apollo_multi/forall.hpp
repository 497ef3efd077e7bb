// Upstream's asynchronous policies put a GPU's Apollo::Timer into the synchronous context. Here the second policy does.
namespace RAJA {
struct LateTimer : Apollo::Timer {
  explicit LateTimer(std::unique_ptr<Apollo::Timer> clock) : clock(std::move(clock)) {}
  void stop() override { clock->stop(); }
  bool isDone(double &metric) override { return times_asked++ && clock->isDone(metric); }
  std::unique_ptr<Apollo::Timer> clock;
  int times_asked = 0;
};

template <class Multi, class Body> void run_tuned(RangeSegment range, Body body) {
  // As upstream's, the region is named after an address in the program.
  static char place;
  static Apollo::Region region(1, std::to_string(reinterpret_cast<std::uintptr_t>(&place)).c_str(), 2);
  auto *context = region.begin(Apollo::Region::TIMING_SYNC);
  region.setFeature(context, range.size);
  const char *fault = std::getenv("STAND_IN_IS_WRONG");
  if (fault && fault == std::string("range")) range.size--;
  if (region.getPolicyIndex(context) == 0 || (fault && fault == std::string("dispatch")))
    std::tuple_element_t<0, typename Multi::policies>::run(range.size, body);
  else
    std::tuple_element_t<1, typename Multi::policies>::run(range.size, body);
  if (context->policy == 1) context->timer = std::make_unique<LateTimer>(std::move(context->timer));
  region.end(context);
}
}  // namespace RAJA
