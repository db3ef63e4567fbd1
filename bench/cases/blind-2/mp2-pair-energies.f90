! Second-order Moller-Plesset pair energies from transformed two-electron integrals.
module kernels
  implicit none
contains
  subroutine pair_energies(no, nv, g, eo, ev, pair, shifts)
    integer, intent(in) :: no, nv, shifts
    real(8), intent(in) :: g(no, nv, no, nv), eo(no), ev(nv)
    real(8), intent(inout) :: pair(no, no)
    integer :: i, j, a, b, s
    do s = 1, shifts
      do i = 1, no
        do j = 1, no
          do a = 1, nv
            do b = 1, nv
              pair(i, j) = pair(i, j) + g(i, a, j, b) * (2 * g(i, a, j, b) - g(i, b, j, a)) &
                / (eo(i) + eo(j) - ev(a) - ev(b) - 0.01d0 * s)
            end do
          end do
        end do
      end do
    end do
  end subroutine
end module

program main
  use kernels
  implicit none
  integer(8) :: seed = 88172645463325252_8, hash = 1, start, finish, rate
  real(8), allocatable :: g(:, :, :, :), eo(:), ev(:), pair(:, :)
  integer :: n
  n = size_argument(80)
  allocate (g(n / 4 + 1, n, n / 4 + 1, n), eo(n / 4 + 1), ev(n), pair(n / 4 + 1, n / 4 + 1))
  call fill(g); call fill(eo); call fill(ev); eo = -eo; pair = 0
  call system_clock(start, rate)
  !dir$ noinline
  call pair_energies(n / 4 + 1, n, g, eo, ev, pair, 6)
  call system_clock(finish)
  call digest(pair)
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
