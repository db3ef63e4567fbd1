! The profile is printed with either linker.
! RUN: env POLYLOOM_OPTIONS='profile;no-dispatch' %flang -O2 -ffp-contract=off -c %s -o %t.o
! RUN: flang -fuse-ld=lld -Wl,--gc-sections %t.o -o %t && %t 2>&1 | FileCheck %s
! RUN: flang %t.o -o %t && %t 2>&1 | FileCheck %s
! CHECK: polyloom: {{.*}} fast=1

! -fopenmp-simd links no OpenMP runtime, so parallel loops run on the calling thread.
! DEFINE: %{build} = env POLYLOOM_OPTIONS='profile;no-dispatch;threads;force' %flang -O2 -ffp-contract=off %s -o %t
! RUN: %{build} -fopenmp-simd && %t 2>&1 | FileCheck %s
! RUN: %{build} -fopenmp
! RUN: env OMP_NUM_THREADS=2 OMP_DISPLAY_AFFINITY=true OMP_AFFINITY_FORMAT='team of %%N' %t 2>&1 \
! RUN:   | FileCheck %s --check-prefix=THREADS
! THREADS: team of 2

subroutine multiply(n, c, a)
  integer :: n, i, j, k
  real(8) :: c(n, n), a(n, n)
  do i = 1, n
    do j = 1, n
      do k = 1, n
        c(i, j) = c(i, j) + a(i, k) * a(k, j)
      end do
    end do
  end do
end subroutine

program main
  integer, volatile :: n = 400
  real(8), allocatable :: a(:, :), c(:, :)
  allocate(a(400, 400), source=1d0)
  allocate(c(400, 400), source=0d0)
  !dir$ noinline
  call multiply((n), c, a)
  if (any(c /= 400)) error stop 1
end program
