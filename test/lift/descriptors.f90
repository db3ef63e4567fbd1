! An assumed-shape array has strides in bytes. Flang's clone for strided sections is left to the fallback.
! RUN: flang -O3 -flto=thin -S %s -o %t.ll 2> /dev/null
! RUN: %opt -passes='print<polyloom-scops>' -disable-output %t.ll 2>&1 | FileCheck %s --implicit-check-not=scop

! CHECK:         scop "smooth_"
! CHECK-COUNT-2: double = base {{.*}} strides (8*p{{[0-9]+}}, 8)
! CHECK:         assume unit-stride
! CHECK:         read {{A[0-9]}}[i0][i1 + 1]
subroutine smooth(a, b)
  real(8), intent(out) :: a(:, :)
  real(8), intent(in) :: b(:, :)
  integer :: i, j
  do j = 1, size(a, 2)
    do i = 1, size(a, 1)
      a(i, j) = b(i, j) + b(i + 1, j)
    end do
  end do
end subroutine

! The last stride has constant subscripts only, and `ubound` tests whether the array is empty.
! CHECK-LABEL: scop "planes_"
! CHECK-NOT:   smin
! CHECK:       write {{[A-Za-z0-9]+}}[2][i{{[0-9]*}}][
subroutine planes(f)
  real(8) :: f(0:, :, :)
  integer :: i, j
  do j = 1, size(f, 2)
    do i = 1, ubound(f, 1)
      f(i, j, 3) = f(i, j, 1) + f(i, j, 2)
    end do
  end do
end subroutine
