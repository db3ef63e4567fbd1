! RUN: %same-bits flang -O2 %s | FileCheck %s
! CHECK: remark: optimized
! CHECK: product{{_?}}: calls=1 {{.*}} fast=1

subroutine product(n, c, a, b)
  integer :: n, i, j, k
  real(8) :: c(n, n), a(n, n), b(n, n)
  do i = 1, n
    do j = 1, n
      do k = 1, n
        c(i, j) = c(i, j) + a(i, k) * b(k, j)
      end do
    end do
  end do
end subroutine

program main
  integer :: n, i
  real(8), allocatable :: a(:, :), c(:, :)
  external product
  n = 101 + command_argument_count()
  a = reshape([(1d0 / i, i = 1, n * n)], [n, n])
  c = a
  !dir$ noinline
  call product(n, c, a, a)
  print '(z16)', iparity(transfer(c, [0_8]))
end program
