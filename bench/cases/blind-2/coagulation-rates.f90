! Explicit steps of the Smoluchowski coagulation equation over aerosol size bins.
module kernels
  implicit none
contains
  subroutine coagulate(number, collision, steps, dt)
    real(8), intent(inout) :: number(:)
    real(8), intent(in) :: collision(:, :), dt
    integer, intent(in) :: steps
    real(8) :: change(size(number)), gain
    integer :: t, k, j
    do t = 1, steps
      do k = 1, size(number)
        gain = 0
        do j = 1, k - 1
          gain = gain + collision(j, k - j) * number(j) * number(k - j)
        end do
        change(k) = 0.5d0 * gain - number(k) * sum(collision(k, :) * number)
      end do
      number = number + dt * change
    end do
  end subroutine
end module

program main
  use kernels
  implicit none
  integer(8) :: seed = 88172645463325252_8, hash = 1, start, finish, rate
  real(8), allocatable :: number(:), collision(:, :)
  integer :: n
  n = size_argument(390)
  allocate (number(n), collision(n, n))
  call fill(number); call fill(collision)
  call system_clock(start, rate)
  !dir$ noinline
  call coagulate(number, collision, n, 0.01d0 / n)
  call system_clock(finish)
  call digest(number)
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
