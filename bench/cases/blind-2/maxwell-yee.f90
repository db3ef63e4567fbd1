! Finite-difference time-domain steps of a transverse magnetic wave in a lossy medium.
module kernels
  implicit none
contains
  subroutine propagate(nx, ny, ez, hx, hy, loss, steps)
    integer, intent(in) :: nx, ny, steps
    real(8), intent(inout) :: ez(nx, ny), hx(nx, ny), hy(nx, ny)
    real(8), intent(in) :: loss(nx, ny)
    integer :: t, i, j
    do t = 1, steps
      do concurrent (j = 1:ny - 1, i = 1:nx - 1)
        hx(i, j) = hx(i, j) - 0.5d0 * (ez(i, j + 1) - ez(i, j))
        hy(i, j) = hy(i, j) + 0.5d0 * (ez(i + 1, j) - ez(i, j))
      end do
      do j = 2, ny - 1
        do i = 2, nx - 1
          ez(i, j) = loss(i, j) * ez(i, j) + 0.5d0 * (hy(i, j) - hy(i - 1, j) - hx(i, j) + hx(i, j - 1))
        end do
      end do
      ez(nx / 2 + 1, ny / 2 + 1) = sin(0.1d0 * t)
    end do
  end subroutine
end module

program main
  use kernels
  implicit none
  integer(8) :: seed = 88172645463325252_8, hash = 1, start, finish, rate
  real(8), allocatable :: ez(:, :), hx(:, :), hy(:, :), loss(:, :)
  integer :: n
  n = size_argument(680)
  allocate (ez(n + 5, n + 2), hx(n + 5, n + 2), hy(n + 5, n + 2), loss(n + 5, n + 2))
  call fill(ez); call fill(hx); call fill(hy); call fill(loss); loss = 1 - 0.01d0 * loss
  call system_clock(start, rate)
  !dir$ noinline
  call propagate(n + 5, n + 2, ez, hx, hy, loss, n / 5 + 1)
  call system_clock(finish)
  call digest(ez)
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
