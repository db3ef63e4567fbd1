! A complex product under flang's default contraction: the vectorizers decide which multiplications fuse.
module m
contains
  subroutine product(n, a, b, c)
    integer :: n, i, j, k
    complex(8) :: a(n,n), b(n,n), c(n,n)
    do j = 1, n
      do k = 1, n
        do i = 1, n
          c(i,j) = c(i,j) + a(i,k) * b(k,j)
        end do
      end do
    end do
  end subroutine
end module

program main
  use m
  real(8), allocatable :: u(:,:)
  complex(8), allocatable :: p(:,:), q(:,:)
  integer, volatile :: size = 201
  n = size
  allocate(u(n,n))
  call random_number(u)
  p = cmplx(u, 1 - u, 8)
  q = p
  !dir$ noinline
  call product(n, p, p, q)
  print '(a,b64.64)', 'hash ', iparity(transfer(q, [0_8]))
end
