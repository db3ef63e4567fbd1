! A matrix-free Laplacian on hexahedral spectral elements: derivatives along each axis, metric terms, and back.
module spectral
  implicit none
contains
  subroutine laplacian(n, elements, d, g, u, w)
    integer, intent(in) :: n, elements
    real(8), intent(in) :: d(n, n), g(3, n, n, n, elements), u(n, n, n, elements)
    real(8), intent(out) :: w(n, n, n, elements)
    real(8) :: ur(n, n, n), us(n, n, n), ut(n, n, n), r, s, t
    integer :: e, i, j, k, l
    do e = 1, elements
      do k = 1, n
        do j = 1, n
          do i = 1, n
            r = 0; s = 0; t = 0
            do l = 1, n
              r = r + d(i, l) * u(l, j, k, e)
              s = s + d(j, l) * u(i, l, k, e)
              t = t + d(k, l) * u(i, j, l, e)
            end do
            ur(i, j, k) = g(1, i, j, k, e) * r
            us(i, j, k) = g(2, i, j, k, e) * s
            ut(i, j, k) = g(3, i, j, k, e) * t
          end do
        end do
      end do
      do k = 1, n
        do j = 1, n
          do i = 1, n
            r = 0
            do l = 1, n
              r = r + d(l, i) * ur(l, j, k) + d(l, j) * us(i, l, k) + d(l, k) * ut(i, j, l)
            end do
            w(i, j, k, e) = r
          end do
        end do
      end do
    end do
  end subroutine
end module

program main
  use spectral
  implicit none
  integer(8) :: seed = 88172645463325252_8, hash = 1, start, finish, rate
  real(8), allocatable :: d(:, :), g(:, :, :, :, :), u(:, :, :, :), w(:, :, :, :)
  integer :: n, elements
  elements = 10 * size_argument(130); n = elements / 130 + 2
  allocate (d(n, n), g(3, n, n, n, elements), u(n, n, n, elements), w(n, n, n, elements))
  call fill(d); call fill(g); call fill(u); call fill(w)
  call system_clock(start, rate)
  !dir$ noinline
  call laplacian(n, elements, d, g, u, w)
  call system_clock(finish)
  call digest(w)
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
