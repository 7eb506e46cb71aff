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

  ! Numbers the cells of a section on the host, where the view has its strides, and then on a device.
  recursive subroutine check_section(runtime, all, first, last, step)
    type(placid_runtime), intent(in) :: runtime
    integer(c_int32_t), intent(inout), target :: all(:, :, :)
    integer, intent(in) :: first(3), last(3), step(3)
    integer(c_int32_t) :: expected(size(all, 1), size(all, 2), size(all, 3))
    integer(c_int32_t) :: added
    type(placid_array) :: x
    integer :: i, j, k, n(3), at(3)
    n = (last - first) / step + 1
    do added = 0, 1
      all = 0
      expected = 0
      do concurrent (i=1:n(1), j=1:n(2), k=1:n(3))
        at = first + ([i, j, k] - 1) * step
        expected(at(1), at(2), at(3)) = 100 * i + 10 * j + k + added
      end do
      call placid_check(placid_adopt(runtime, all(first(1):last(1):step(1), first(2):last(2):step(2), &
                                                  first(3):last(3):step(3)), x))
      call placid_check(placid_submit(runtime, [placid_rw(x)], host=number_cells, device=number_cells, &
                                      argument=added, argument_bytes=c_sizeof(added), &
                                      place=merge(placid_host, placid_device(1), added == 0)))
      call placid_check(placid_array_destroy(x))
      call expect(count(all /= expected) == 0, 'a section with gaps')
    end do
  end subroutine

  recursive subroutine check_sections(runtime)
    type(placid_runtime), intent(in) :: runtime
    integer(c_int32_t), target :: all(5, 7, 3)
    call check_section(runtime, all, [2, 2, 1], [3, 3, 1], [1, 1, 1])
    call check_section(runtime, all, [1, 1, 1], [5, 7, 3], [2, 3, 2])
    call check_section(runtime, all, [4, 1, 1], [4, 7, 3], [1, 2, 1])
    call check_section(runtime, all, [2, 6, 1], [5, 6, 3], [1, 1, 1])
  end subroutine

  recursive integer(c_int) function add_ends(task) result(status) bind(c)
    type(placid_call), intent(in) :: task
    integer(c_int32_t), pointer :: ends(:, :), nodes(:), sums(:)
    integer :: e
    status = placid_pointer(placid_view_of(task, 1), ends)
    if (status == placid_ok) status = placid_pointer(placid_view_of(task, 2), nodes)
    if (status == placid_ok) status = placid_pointer(placid_view_of(task, 3), sums)
    if (status /= placid_ok) return
    do e = lbound(sums, 1), ubound(sums, 1)
      sums(e) = nodes(ends(1, e)) + nodes(ends(2, e))
    end do
  end function

  ! The indices are the array's own, so they start at 1.
  recursive subroutine test_a_mesh(runtime)
    type(placid_runtime), intent(in) :: runtime
    integer(c_int32_t), target :: end_values(2, 3), node_values(5), sum_values(3), start_values(4)
    type(placid_array) :: ends, nodes, sums, starts
    type(placid_grid) :: even, uneven
    end_values = reshape([1, 5, 2, 4, 5, 5], [2, 3])
    node_values = [1, 20, 0, 400, 5000]
    start_values = [1, 2, 6, 5]
    call placid_check(placid_adopt(runtime, end_values, ends))
    call placid_check(placid_adopt(runtime, node_values, nodes))
    call placid_check(placid_adopt(runtime, sum_values, sums))
    call placid_check(placid_adopt(runtime, start_values, starts))
    call placid_check(placid_grid_create(placid_device([0, 1]), [2], even))
    call placid_check(placid_grid_blocked_at(even, [1, 2, 4], uneven))
    call placid_check(add(placid_via(ends)))
    call placid_check(placid_wait(runtime))
    call expect(all(sum_values == [5001, 420, 10000]), 'the sums over edges')
    end_values(2, 3) = 0
    call expect_error(add(placid_via(ends)), placid_task_error, 'finds 0 at (2, 3)')
    call expect_error(add(placid_segments(starts)), placid_task_error, 'finds 5 at (4)')
    call placid_check(placid_wait(runtime))
  contains
    recursive integer(c_int) function add(region)
      type(placid_access), intent(in) :: region
      add = placid_submit(runtime, [placid_read(ends, placid_piece()), placid_read(nodes, region), &
                                    placid_overwrite(sums, placid_piece())], &
                          host=add_ends, device=add_ends, grid=uneven, box=placid_range([1], [3]))
    end function
  end subroutine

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
  call expect_error(placid_adopt(runtime, values(4:1:-1, :, :), x), placid_usage_error, 'positive')
  call check_sections(runtime)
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
  call placid_check(placid_acquire(runtime, placid_packed(placid_read(x, placid_cells([2, 2, 1], [3, 3, 2]))), view, guard))
  call placid_check(placid_pointer(view, cells))
  call expect(all(view%stride(:3) == [1, 2, 4]) .and. cells(3, 2, 1) == 1321, 'packed cells')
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

  call test_a_mesh(runtime)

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
