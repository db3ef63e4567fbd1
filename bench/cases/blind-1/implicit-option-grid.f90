! Steps a book of options back through an implicit finite-difference grid, one tridiagonal solve each; bounds from 0.
module pricing
  implicit none
contains
  subroutine roll_back(steps, dt, rate, sigma, v)
    integer, intent(in) :: steps
    real(8), intent(in) :: dt, rate, sigma(:)
    real(8), intent(inout) :: v(0:, :)
    real(8) :: ratio(0:ubound(v, 1)), lower, diagonal, upper, pivot
    integer :: step, option, i, m
    m = ubound(v, 1)
    do step = 1, steps
      do option = 1, size(sigma)
        ratio(0) = 0
        do i = 1, m - 1
          lower = 0.5d0 * dt * (rate * i - (sigma(option) * i)**2)
          diagonal = 1 + dt * (rate + (sigma(option) * i)**2)
          upper = -0.5d0 * dt * (rate * i + (sigma(option) * i)**2)
          pivot = diagonal - lower * ratio(i - 1)
          ratio(i) = upper / pivot
          v(i, option) = (v(i, option) - lower * v(i - 1, option)) / pivot
        end do
        do i = m - 1, 1, -1
          v(i, option) = v(i, option) - ratio(i) * v(i + 1, option)
        end do
      end do
    end do
  end subroutine
end module

program main
  use pricing
  implicit none
  integer(8) :: seed = 88172645463325252_8, hash = 1, start, finish, rate
  real(8), allocatable :: sigma(:), v(:, :)
  integer :: n
  n = size_argument(300)
  allocate (sigma(n + 5), v(0:n + 1, n + 5))
  call fill(sigma); call fill(v)
  call system_clock(start, rate)
  !dir$ noinline
  call roll_back(n / 2 + 1, 0.1d0 / n, 0.03d0, sigma, v)
  call system_clock(finish)
  call digest(v)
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
