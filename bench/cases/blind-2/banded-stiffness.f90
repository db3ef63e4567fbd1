! Banded Gaussian elimination of a symmetric finite-element stiffness matrix in upper band storage.
module kernels
  implicit none
contains
  subroutine reduce(s, neq, band)
    integer :: neq, band, n, l, i, j, k
    real(8) :: s(neq, band), c
    do n = 1, neq
      do l = 2, min(band, neq - n + 1)
        if (s(n, l) == 0) cycle
        i = n + l - 1
        c = s(n, l) / s(n, 1)
        j = 0
        do k = l, band
          j = j + 1
          s(i, j) = s(i, j) - c * s(n, k)
        end do
        s(n, l) = c
      end do
    end do
  end subroutine
end module

program main
  use kernels
  implicit none
  integer(8) :: seed = 88172645463325252_8, hash = 1, start, finish, rate
  real(8), allocatable :: s(:, :)
  integer :: n
  n = size_argument(85)
  allocate (s(50 * n, n))
  call fill(s); s(:, 1) = s(:, 1) + 4 * n
  call system_clock(start, rate)
  !dir$ noinline
  call reduce(s, 50 * n, n)
  call system_clock(finish)
  call digest(s)
  call report()
contains
  integer function size_argument(usual) result(n)
    integer, intent(in) :: usual
    character(20) :: text
    n = usual
    call get_command_argument(1, text)
    if (text /= '') read (text, *) n
  end function
  integer(8) function mix(bits)
    integer(8), intent(in) :: bits
    mix = ieor(bits, shiftl(bits, 13)); mix = ieor(mix, shiftr(mix, 7)); mix = ieor(mix, shiftl(mix, 17))
  end function
  impure elemental subroutine fill(x)
    real(8), intent(out) :: x
    seed = mix(seed); x = 0.5d0 + scale(real(shiftr(seed, 11), 8), -53)
  end subroutine
  impure elemental subroutine digest(x)
    real(8), intent(in) :: x
    hash = mix(ieor(hash, transfer(x, hash)))
  end subroutine
  subroutine report()
    character, parameter :: hex(0:15) = transfer('0123456789abcdef', 'a', 16)
    integer :: shift
    print '(17a)', 'hash ', (hex(ibits(hash, shift, 4)), shift = 60, 0, -4)
    print '(a,i0,f10.9)', 'seconds ', (finish - start) / rate, real(mod(finish - start, rate), 8) / rate
  end subroutine
end program
