! Solves for second differences of -1 on two ranks. The solution is a parabola, whose top is n (n + 2) / 8.
program scalapack
    implicit none
    integer, parameter :: n = 40, block = 4
    integer :: context, rank, ranks, i, status, of_a(9), of_b(9), pivots(n + block)
    double precision :: a(n, n) = 0, b(n) = 1, top

    call blacs_pinfo(rank, ranks)
    call sl_init(context, ranks, 1)
    call descinit(of_a, n, n, block, block, 0, 0, context, n, status)
    call descinit(of_b, n, 1, block, block, 0, 0, context, n, status)
    do i = 1, n
        call pdelset(a, i, i, of_a, 2d0)
        if (i > 1) call pdelset(a, i, i - 1, of_a, -1d0)
        if (i < n) call pdelset(a, i, i + 1, of_a, -1d0)
    end do
    call pdgesv(n, 1, a, 1, 1, of_a, pivots, b, 1, 1, of_b, status)
    call pdelget("All", " ", top, b, n / 2, 1, of_b)
    print "(a, f0.9)", "Top = ", top
    call blacs_exit(0)
end program
