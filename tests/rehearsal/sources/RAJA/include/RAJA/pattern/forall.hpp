// It gives camp the address of a resource, where camp takes the resource.
namespace RAJA {
namespace resources = camp::resources;

template <class Multi, class Res = resources::Host, class Body> auto forall(RangeSegment range, Body body) {
  Res r;
  run_tuned<Multi>(range, body);
  return resources::EventProxy<Res>(&r);
}
}  // namespace RAJA
