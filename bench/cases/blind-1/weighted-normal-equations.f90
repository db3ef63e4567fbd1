! X'WX and X'Wz of one step of a generalized linear model; array sections with sum and dot_product.
module regression
  implicit none
contains
  subroutine normal_equations(x, beta, y, w, z, xtwx, xtwz)
    real(8), intent(in) :: x(:, :), beta(:), y(:)
    real(8), intent(out) :: w(:), z(:), xtwx(:, :), xtwz(:)
    real(8) :: eta, mu
    integer :: i, j, k
    do i = 1, size(y)
      eta = dot_product(x(i, :), beta) / size(beta)
      mu = 1 / (1 + exp(-eta))
      w(i) = mu * (1 - mu)
      z(i) = eta + (y(i) - mu) / w(i)
    end do
    do j = 1, size(beta)
      xtwz(j) = sum(x(:, j) * w * z)
      do k = 1, j
        xtwx(k, j) = sum(x(:, k) * w * x(:, j))
        xtwx(j, k) = xtwx(k, j)
      end do
    end do
  end subroutine
end module

program main
  use regression
  implicit none
  integer(8) :: seed = 88172645463325252_8, hash = 1, start, finish, rate
  real(8), allocatable :: x(:, :), beta(:), y(:), w(:), z(:), xtwx(:, :), xtwz(:)
  integer :: p, rows
  p = size_argument(150); rows = 70 * p + 3
  allocate (x(rows, p), beta(p), y(rows), w(rows), z(rows), xtwx(p, p), xtwz(p))
  call fill(x); call fill(beta); call fill(y)
  call system_clock(start, rate)
  !dir$ noinline
  call normal_equations(x, beta, y, w, z, xtwx, xtwz)
  call system_clock(finish)
  call digest(xtwx); call digest(xtwz)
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
