! Each rank writes its number into one file. Then each reads them all.
program parallel_hdf5
    use hdf5
    use mpi
    implicit none
    integer(hid_t) :: access, file, whole, one, numbers
    integer(hsize_t) :: length(1)
    integer :: status, rank, ranks
    integer, allocatable :: found(:)

    call mpi_init(status)
    call mpi_comm_rank(MPI_COMM_WORLD, rank, status)
    call mpi_comm_size(MPI_COMM_WORLD, ranks, status)
    length = ranks
    call h5open_f(status)
    call h5pcreate_f(H5P_FILE_ACCESS_F, access, status)
    call h5pset_fapl_mpio_f(access, MPI_COMM_WORLD, MPI_INFO_NULL, status)

    call h5fcreate_f("ranks.h5", H5F_ACC_TRUNC_F, file, status, access_prp=access)
    call h5screate_simple_f(1, length, whole, status)
    call h5screate_simple_f(1, [1_hsize_t], one, status)
    call h5dcreate_f(file, "numbers", H5T_NATIVE_INTEGER, whole, numbers, status)
    call h5sselect_hyperslab_f(whole, H5S_SELECT_SET_F, [int(rank, hsize_t)], [1_hsize_t], status)
    call h5dwrite_f(numbers, H5T_NATIVE_INTEGER, [rank + 1], [1_hsize_t], status, one, whole)
    call h5dclose_f(numbers, status)
    call h5fclose_f(file, status)

    allocate (found(ranks), source=0)
    call h5fopen_f("ranks.h5", H5F_ACC_RDONLY_F, file, status, access_prp=access)
    call h5dopen_f(file, "numbers", numbers, status)
    call h5dread_f(numbers, H5T_NATIVE_INTEGER, found, length, status)
    print "(a, i0)", "Sum = ", sum(found)
    call h5dclose_f(numbers, status)
    call h5fclose_f(file, status)
    call h5close_f(status)
    call mpi_finalize(status)
end program
