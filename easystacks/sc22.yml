# Enzyme's SC22 artifact, from upstream's sources. It needs a network or `archstack sources import`, and takes hours.
easyconfigs:
  - LLVM-15.0.0-GCCcore-12.3.0-sc22.eb
  - OpenMPI-4.1.5-GCC-12.3.0.eb
  - clfork-2023a.eb
  - Enzyme-0.0-GCCcore-12.3.0-sc22.eb
  - LULESH-Enzyme-2.0-clfork-2023a-sc22.eb
  - LULESH-RAJA-2.0-clfork-2023a-sc22.eb
  - LULESH-CoDiPack-2.0-clfork-2023a-sc22.eb
  - miniBUDE-Enzyme-1.0-clfork-2023a-sc22.eb
  - LULESH.jl-0.1.0-GCC-12.3.0-sc22.eb
  - miniBUDE.jl-1.0-sc22.eb
  # MPI that is chosen when a program starts.
  - MPItrampoline-5.5.0-GCC-12.3.0.eb
  - MPIwrapper-2.11.1-GCC-12.3.0-MPICH-4.2.1.eb
  # These two are on the quick toolchain's Clang, which only x86_64 hosts have.
  - Enzyme-0.0.280.eb
  - LULESH-Enzyme-1.0-clmpit-15.0.7-port.eb
