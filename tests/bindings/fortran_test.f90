! The Fortran module's own work: bounds, pointers, the order of grids, and messages.
module fortran_test_tasks
  use placid
  implicit none
contains
  recursive subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  recursive subroutine expect_error(status, wanted, words)
    integer(c_int), intent(in) :: status, wanted
    character(*), intent(in) :: words
    call expect(index(placid_last_error(), words) > 0, words // ' is not in: ' // placid_last_error())
    call expect(status == wanted, 'the status for ' // words)
  end subroutine

  recursive integer(c_int) function adopt_assumed_size(runtime, values, made) result(status)
    type(placid_runtime), intent(in) :: runtime
    integer(c_int32_t), intent(inout), target :: values(2, *)
    type(placid_array), intent(out) :: made
    status = placid_adopt(runtime, values, made)
  end function

  recursive integer(c_int) function number_cells(task) result(status) bind(c)
    type(placid_call), intent(in) :: task
    integer(c_int32_t), pointer :: cells(:, :, :), added
    integer :: i, j, k
    status = placid_pointer(placid_view_of(task, 1), cells)
    if (status /= placid_ok) return
    call c_f_pointer(task%argument, added)
    do concurrent (i=lbound(cells, 1):ubound(cells, 1), j=lbound(cells, 2):ubound(cells, 2), &
                   k=lbound(cells, 3):ubound(cells, 3))
      cells(i, j, k) = 100 * i + 10 * j + k + added
    end do
  end function

  recursive integer(c_int) function fail_later(task) result(status) bind(c)
    type(placid_call), intent(in) :: task
    type(placid_completion) :: later
    character(20) :: words
    words = 'disk full, it says'
    status = placid_complete_later(later)
    if (task%view_count == 1) status = placid_completion_finish(later, words(:9))
  end function
end module

program fortran_test
  use fortran_test_tasks
  implicit none
  type(placid_runtime) :: runtime
  type(placid_array) :: x, s
  type(placid_grid) :: grid
  type(placid_view) :: view
  type(placid_guard) :: guard
  integer(c_int32_t), target :: values(4, 3, 2)
  integer(c_int32_t), pointer :: cells(:, :, :) => null()
  complex(c_double), pointer :: scalar => null()
  real(c_float), pointer :: reals(:, :, :) => null()
  integer(c_size_t) :: bytes
  integer(c_int32_t) :: added

  call expect_error(placid_runtime_create(runtime, 'abacus'), placid_usage_error, 'abacus')
  call expect_error(placid_wait(runtime), placid_usage_error, 'null')
  call placid_check(placid_runtime_create(runtime))
  call expect_error(placid_adopt(runtime, values(::2, :, :), x), placid_usage_error, 'gaps')
  call expect_error(adopt_assumed_size(runtime, values, x), placid_usage_error, 'assumed-size')
  call placid_check(placid_adopt(runtime, values(:, :, 2:1), x))
  call placid_check(placid_array_destroy(x))

  values = 0
  added = 1000
  call placid_check(placid_adopt(runtime, values, x))
  call placid_check(placid_array_name(x, 'values   '))
  call placid_check(placid_submit(runtime, [placid_rw(x, placid_cells([2, 2, 1], [3, 3, 2]))], &
                                  host=number_cells, argument=added, argument_bytes=c_sizeof(added)))
  added = 0
  call placid_check(placid_acquire(runtime, placid_read(x), view, guard))
  call placid_check(placid_pointer(view, cells))
  call expect(all(lbound(cells) == 1) .and. all(ubound(cells) == [4, 3, 2]), 'bounds from 1')
  call expect(count(cells /= 0) == 8 .and. values(3, 2, 1) == 1321, 'a section with its own indices')
  call expect_error(placid_pointer(view, scalar), placid_usage_error, 'rank')
  call placid_check(placid_release(guard))
  call expect_error(placid_fill(runtime, placid_write(x), 1d0), placid_usage_error, '"values" needs')

  ! Only the place at (2, 1) is device 1, and its piece is rows 3 to 4 of the first column.
  call placid_check(placid_grid_create(placid_device([0, 1, 0, 0, 0, 0]), [2, 3], grid))
  call placid_check(placid_submit(runtime, [placid_write(x, placid_piece())], host=number_cells, &
                                  device=number_cells, argument=added, argument_bytes=c_sizeof(added), &
                                  grid=grid, box=placid_range([2, 1, 1], [4, 3, 2])))
  call placid_check(placid_array_detach(x))
  call placid_check(placid_peak_bytes(runtime, placid_device(1), bytes))
  call expect(values(4, 1, 2) == 412 .and. values(1, 1, 1) == 0 .and. bytes > 0, 'a task over a grid')

  call placid_check(placid_create(runtime, (0d0, 0d0), s))
  call placid_check(placid_fill(runtime, placid_write(s), (1d0, 2d0)))
  call placid_check(placid_acquire(runtime, placid_read(s), view, guard))
  call placid_check(placid_pointer(view, scalar))
  call expect(abs(scalar - (1d0, 2d0)) < 1d-15, 'a scalar')
  call placid_check(placid_release(guard))
  call placid_check(placid_submit(runtime, [placid_rw(s)], host=number_cells))
  call expect_error(placid_wait(runtime), placid_task_error, 'differ in rank')
  call placid_check(placid_submit(runtime, [placid_write(s)], host=fail_later))
  call expect_error(placid_wait(runtime), placid_task_error, 'disk full')
  call expect(index(placid_last_error(), 'it says') == 0, 'a message ends with its text')

  call placid_check(placid_create(runtime, 0.0, s))
  call expect_error(placid_fill(runtime, placid_overwrite(s), 1), placid_usage_error, 'a real of 4 bytes, not an integer')
  call placid_check(placid_adopt(runtime, values, x))
  call expect_error(placid_fill(runtime, placid_write(x), 1.0), placid_usage_error, 'not a real')
  call placid_check(placid_fill(runtime, placid_overwrite(x), 6))
  call placid_check(placid_wait(runtime))
  call expect(all(values == 6), 'wait hands adopted memory back')
  call placid_check(placid_acquire(runtime, placid_read(x), view, guard))
  call expect_error(placid_pointer(view, reals), placid_usage_error, 'the type of an element')
  call placid_check(placid_release(guard))
  call expect_error(placid_submit(runtime, [placid_rw(x, placid_piece())], host=number_cells, &
                                  box=placid_range([1, 1, 1], [5, 3, 2])), placid_usage_error, 'passes its edge')
  call placid_check(placid_submit(runtime, [placid_rw(x, placid_piece(clipped=.true.))], host=number_cells, &
                                  argument=added, argument_bytes=c_sizeof(added), box=placid_range([1, 1, 1], [5, 3, 2])))
  call placid_check(placid_wait_tasks_only(runtime))

  call placid_check(placid_submit(runtime, [placid_write(s)], host=fail_later))
  call expect_error(placid_runtime_destroy(runtime), placid_task_error, 'disk full')
end program
