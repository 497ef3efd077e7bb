module mpi
  integer :: MPI_COMM_WORLD
end module
