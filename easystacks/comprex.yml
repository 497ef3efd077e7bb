# ComprEx and the GASPI libraries under it, for each fabric. Build the variant with TensorFlow by name.
easyconfigs:
  - GPI-2-1.5.1-GCC-12.3.0-ethernet.eb
  - GPI-2-1.5.1-GCC-12.3.0-infiniband.eb
  - GaspiCxx-1.1.0-GCC-12.3.0-ethernet.eb
  - GaspiCxx-1.1.0-GCC-12.3.0-infiniband.eb
  - ComprEx-0-GCC-12.3.0-ethernet.eb
  - ComprEx-0-GCC-12.3.0-infiniband.eb
