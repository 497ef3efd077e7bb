program total
    implicit none
    integer :: i
    print '(i0)', sum([(i, i = 1, 100)])
end program
