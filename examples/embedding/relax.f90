! Jacobi sweeps over a plate that keeps its own array, from Fortran, checked against plain loops.
module relax_tasks
  use placid
  implicit none
contains
  recursive integer(c_int) function sweep(task) result(status) bind(c)
    type(placid_call), intent(in) :: task
    real(c_double), pointer :: from(:, :), to(:, :)
    integer(c_int64_t) :: i, j
    status = placid_pointer(placid_view_of(task, 1), from)
    if (status == placid_ok) status = placid_pointer(placid_view_of(task, 2), to)
    if (status /= placid_ok) return
    do j = lbound(to, 2), ubound(to, 2)
      do i = lbound(to, 1), ubound(to, 1)
        to(i, j) = (from(i - 1, j) + from(i + 1, j) + from(i, j - 1) + from(i, j + 1)) / 4
      end do
    end do
  end function
end module

program relax
  use relax_tasks
  implicit none
  integer, parameter :: m = 40, n = 30, steps = 20
  real(c_double), target :: plate(0:m + 1, 0:n + 1)
  real(c_double) :: expected(0:m + 1, 0:n + 1)
  type(placid_runtime) :: runtime
  type(placid_array) :: u(0:1)
  type(placid_grid) :: grid
  integer :: step

  plate = 0
  plate(0, :) = 100
  expected = plate
  call placid_check(placid_runtime_create(runtime))
  call placid_check(placid_adopt(runtime, plate, u(0), lbound(plate)))
  call placid_check(placid_create(runtime, 0d0, u(1), placid_range(lbound(plate), ubound(plate))))
  call placid_check(placid_copy(runtime, placid_read(u(0)), placid_write(u(1))))
  call placid_check(placid_grid_create(spread(placid_host, 1, 6), [2, 3], grid))
  do step = 0, steps - 1
    call placid_check(placid_submit(runtime, [placid_read(u(mod(step, 2)), placid_halo(1)), &
                                              placid_write(u(1 - mod(step, 2)), placid_piece())], &
                                    host=sweep, name='sweep', grid=grid, box=placid_range([1, 1], [m, n])))
    expected(1:m, 1:n) = (expected(0:m - 1, 1:n) + expected(2:, 1:n) + expected(1:m, 0:n - 1) + expected(1:m, 2:)) / 4
  end do
  call placid_check(placid_wait(runtime))
  call placid_check(placid_runtime_destroy(runtime))

  print '(a, f10.6)', 'next to the hot edge: ', plate(1, n / 2)
  if (maxval(abs(plate - expected)) > 1d-12) error stop 'the plate differs from plain loops'
end program
