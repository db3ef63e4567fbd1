! Legendre analysis of Fourier coefficients in a spectral weather model, with triangular truncation.
module kernels
  implicit none
contains
  subroutine analyse(four, poly, weight, spec)
    real(8), intent(in) :: four(:, :, :), poly(:, :, :), weight(:)
    real(8), intent(out) :: spec(:, :, :)
    integer :: level, m, l, lat
    spec = 0
    do level = 1, size(spec, 3)
      do m = 1, size(spec, 2)
        do l = m, size(spec, 1)
          do lat = 1, size(weight)
            spec(l, m, level) = spec(l, m, level) + weight(lat) * poly(lat, l, m) * four(m, lat, level)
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
  real(8), allocatable :: four(:, :, :), poly(:, :, :), weight(:), spec(:, :, :)
  integer :: n
  n = size_argument(150)
  allocate (four(n, n + n / 2, n / 4 + 1), poly(n + n / 2, n, n), weight(n + n / 2), spec(n, n, n / 4 + 1))
  call fill(four); call fill(poly); call fill(weight)
  call system_clock(start, rate)
  !dir$ noinline
  call analyse(four, poly, weight, spec)
  call system_clock(finish)
  call digest(spec)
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
