! At flang's defaults a product fuses exactly where it does in the plain build, or the nest is left.
! REQUIRES: avx2
! DEFINE: %{check} = env POLYLOOM_OPTIONS=force %same-bits flang -Rpass-missed=polyloom %s
! RUN: %{check} -O3 -march=haswell | FileCheck %s --check-prefixes=CHECK,FUSING
! RUN: %{check} -O2 | FileCheck %s --check-prefixes=CHECK,GENERIC

! Of two products the first fuses. A product with two uses, or from an outer loop, does not.
! CHECK-DAG: predictable{{_?}}: calls=1 {{.*}} fast=1
subroutine predictable(n, a, b, c, d)
  integer :: n, i, j
  real(8) :: a(n, n), b(n, n), c(n, n), d(n, n), shared
  do i = 1, n
    do j = 1, n
      shared = a(i, j) * c(i, j)
      c(i, j) = (a(i, j) * b(j, i) - b(i, j) * d(i, j)) / (shared + 3) + shared / (d(i, j) - a(j, i) * 7)
      d(i, j) = (b(i, j) * c(i, j) - d(i, j)) / (a(i, 1) * b(i, 1) + a(i, j))
    end do
  end do
end subroutine

! The unroller moves the product into the block of the next iteration's sum, for some iterations only.
! FUSING-DAG: loop left as it is: {{.*}} fuse; build with -ffp-contract=off
! GENERIC-DAG: carried{{_?}}: calls=1 {{.*}} fast=1
subroutine carried(n, a, c)
  integer :: n, i, j
  real(8) :: a(n, n), c(n, n), previous
  do i = 1, n
    previous = 0
    do j = 1, n
      previous = (previous + c(i, j)) * a(i, j)
      c(i, j) = 1 / (c(i, j) + 2)
    end do
    c(i, 1) = previous
  end do
end subroutine

! The SLP vectorizer packs these seven elements with the store of a zero, and drops `contract` on the way.
subroutine packed(n, a, c, d, offset)
  integer :: n, i, j
  real(4) :: a(n, n), c(n, n), d(n, n), offset
  do j = 1, n
    do i = 2, 8
      d(i, j) = -(d(i, j) + a(i, j)) * (a(1, j) - a(1, j) * c(i, j) + offset + 2)
    end do
    d(1, j) = 0
  end do
end subroutine

! Instruction selection drops the zero, and fuses the product with the next constant.
subroutine from_zero(n, a, c)
  integer :: n, i, j
  real(8) :: a(n, n), c(n, n), total
  do j = 1, n
    do i = 1, n
      total = 0
      total = total + a(i, j) * c(i, j)
      c(i, j) = total - 2
    end do
  end do
end subroutine

program main
  integer :: n, i
  real(8), allocatable :: a(:, :), b(:, :), c(:, :), d(:, :)
  real(4), allocatable :: single(:, :)
  external predictable, carried, packed, from_zero
  n = 51 + command_argument_count()
  a = reshape([(1 + 1d0 / i, i = 1, n * n)], [n, n])
  b = sqrt(a)
  c = sqrt(b)
  d = sqrt(c)
  !dir$ noinline
  call predictable(n, a, b, c, d)
  print '(z16)', iparity(transfer(c, [0_8])), iparity(transfer(d, [0_8]))
  !dir$ noinline
  call carried(n, a, d)
  print '(z16)', iparity(transfer(d, [0_8]))
  !dir$ noinline
  call from_zero(n, a, b)
  print '(z16)', iparity(transfer(b, [0_8]))
  single = real(a, 4)
  !dir$ noinline
  call packed(n, real(sin(77 * a), 4), real(cos(77 * a), 4), single, 0.7)
  print '(z8)', iparity(transfer(single, [0]))
end program
