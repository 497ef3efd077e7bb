program threads
  integer :: ran = 0
  !$omp parallel num_threads(2) reduction(+:ran)
  ran = ran + 1
  !$omp end parallel
  if (ran /= 2) error stop 'two threads did not run'
end program
