! The Coulomb potential of a molecule's point charges on a regular grid; a derived type with allocatable components.
module potential
  implicit none
  type molecule
    real(8), allocatable :: position(:, :), charge(:)
  end type
contains
  subroutine sample(atoms, spacing, phi)
    type(molecule), intent(in) :: atoms
    real(8), intent(in) :: spacing
    real(8), intent(out) :: phi(:, :, :)
    real(8) :: point(3)
    integer :: i, j, k, a
    do k = 1, size(phi, 3)
      do j = 1, size(phi, 2)
        do i = 1, size(phi, 1)
          point = spacing * [i, j, k]
          phi(i, j, k) = 0
          do a = 1, size(atoms%charge)
            phi(i, j, k) = phi(i, j, k) + atoms%charge(a) / sqrt(sum((point - atoms%position(:, a))**2))
          end do
        end do
      end do
    end do
  end subroutine
end module

program main
  use potential
  implicit none
  integer(8) :: seed = 88172645463325252_8, hash = 1, start, finish, rate
  type(molecule) :: atoms
  real(8), allocatable :: phi(:, :, :)
  integer :: n, side
  n = size_argument(240); side = n / 5 + 1
  allocate (atoms%position(3, n), atoms%charge(n), phi(side, side + 1, side + 2))
  call fill(atoms%position); call fill(atoms%charge); call fill(phi)
  call system_clock(start, rate)
  !dir$ noinline
  call sample(atoms, 2d0 / side, phi)
  call system_clock(finish)
  call digest(phi)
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
