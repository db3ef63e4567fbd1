! The first half of the change of two-electron integrals from atomic to molecular orbitals; assumed-shape arrays.
module integrals
  implicit none
contains
  subroutine half_transform(c, ao, quarter, half)
    real(8), intent(in) :: c(:, :), ao(:, :, :, :)
    real(8), intent(out) :: quarter(:, :, :, :), half(:, :, :, :)
    integer :: p, q, mu, nu, lambda, sigma
    quarter = 0
    half = 0
    do p = 1, size(c, 2)
      do mu = 1, size(c, 1)
        quarter(p, :, :, :) = quarter(p, :, :, :) + c(mu, p) * ao(mu, :, :, :)
      end do
    end do
    do sigma = 1, size(c, 1)
      do lambda = 1, size(c, 1)
        do q = 1, size(c, 2)
          do p = 1, size(c, 2)
            do nu = 1, size(c, 1)
              half(p, q, lambda, sigma) = half(p, q, lambda, sigma) + c(nu, q) * quarter(p, nu, lambda, sigma)
            end do
          end do
        end do
      end do
    end do
  end subroutine
end module

program main
  use integrals
  implicit none
  integer(8) :: seed = 88172645463325252_8, hash = 1, start, finish, rate
  real(8), allocatable :: c(:, :), ao(:, :, :, :), quarter(:, :, :, :), half(:, :, :, :)
  integer :: n, m
  n = size_argument(100) / 3 + 1; m = n - n / 5
  allocate (c(n, m), ao(n, n, n, n), quarter(m, n, n, n), half(m, m, n, n))
  call fill(c); call fill(ao); call fill(quarter); call fill(half)
  call system_clock(start, rate)
  !dir$ noinline
  call half_transform(c, ao, quarter, half)
  call system_clock(finish)
  call digest(half)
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
