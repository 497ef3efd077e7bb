inline int exchange() {
  gaspi::initGaspiCxx();
  int own = gaspi::group::Group().rank().get() + 1, sum;
  gaspi_allreduce(&own, &sum, 1, GASPI_OP_SUM, GASPI_TYPE_INT, GASPI_GROUP_ALL, GASPI_BLOCK);
  return sum;
}
