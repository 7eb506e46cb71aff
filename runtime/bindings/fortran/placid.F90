! Placid for Fortran: the C interface, with column-major arrays and inclusive bounds from 1.
! Any thread may call, so procedures are recursive: otherwise their variables may be static.
#include "c_module.inc"

module placid
  use placid_c
  implicit none
  private :: c_fail, c_runtime_create, c_array_create, c_array_adopt, c_array_name, c_grid_create
  private :: c_grid_of_all_devices, c_submit, c_fill, c_last_error, c_length, c_finish
  private :: c_task, first_device, column_major, in_box, piece, halo, faces, clipped_piece
  private :: c_set_kind, kind_of, unknown_kind, integer_kind, real_kind, complex_kind, logical_kind
  private :: refusal, box_of, adopt_memory, cells_of, access_to, nothing, c_grid_blocked_at, via, segments
  private :: common_divisor

  interface placid_adopt
    module procedure adopt_real4, adopt_real8, adopt_integer4, adopt_integer8, adopt_complex8
  end interface
  interface placid_pointer
    module procedure point_real4, point_real8, point_integer4, point_integer8, point_complex8
  end interface
  interface placid_fill
    module procedure fill_real4, fill_real8, fill_integer4, fill_integer8, fill_complex8
  end interface
  private :: adopt_real4, adopt_real8, adopt_integer4, adopt_integer8, adopt_complex8
  private :: point_real4, point_real8, point_integer4, point_integer8, point_complex8
  private :: fill_real4, fill_real8, fill_integer4, fill_integer8, fill_complex8

  ! What an empty region points to.
  complex(c_double), target :: nothing

contains

  recursive function placid_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(c_last_error(), letters, [c_length(c_last_error())])
    allocate (character(size(letters)) :: message)
    message = transfer(letters, message)
  end function

  recursive integer(c_int) function placid_fail(message)
    character(*), intent(in) :: message
    placid_fail = c_fail(trim(message) // c_null_char)
  end function

  recursive integer(c_int) function placid_completion_finish(completion, failure) result(status)
    type(placid_completion), intent(in) :: completion
    character(*), intent(in), optional :: failure
    if (present(failure)) then
      status = c_finish(completion, trim(failure) // c_null_char)
    else
      status = c_finish(completion)
    end if
  end function

  recursive integer(c_int) function refusal(message)
    character(*), intent(in) :: message
    refusal = placid_fail(message)
    refusal = placid_usage_error
  end function

  ! Ends the program with the last error, unless the status is placid_ok.
  recursive subroutine placid_check(status)
    integer(c_int), intent(in) :: status
    if (status /= placid_ok) error stop 'placid: ' // placid_last_error()
  end subroutine

  elemental integer(c_int) function placid_device(ordinal)
    integer, intent(in) :: ordinal
    placid_device = first_device + ordinal
  end function

  recursive pure type(placid_box) function box_of(first, last) result(box)
    integer(c_int64_t), intent(in) :: first(:), last(:)
    box%rank = merge(size(first), -1, size(first) == size(last))
    if (box%rank < 0 .or. box%rank > 4) return  ! the call that is given it names the fault
    box%lo(:box%rank) = first
    box%hi(:box%rank) = max(last + 1, first)
  end function

  ! The cells first(d) to last(d) in each dimension d.
  recursive pure type(placid_box) function placid_range(first, last)
    integer, intent(in) :: first(:), last(:)
    placid_range = box_of(int(first, c_int64_t), int(last, c_int64_t))
  end function

  recursive pure integer(c_int64_t) function placid_last(box, dimension)
    type(placid_box), intent(in) :: box
    integer, intent(in) :: dimension
    placid_last = box%hi(dimension) - 1
  end function

  recursive integer(c_int) function placid_runtime_create(made, machine) result(status)
    type(placid_runtime), intent(out) :: made
    character(*), intent(in), optional :: machine
    if (present(machine)) then
      status = c_runtime_create(trim(machine) // c_null_char, made)
    else
      status = c_runtime_create(made=made)
    end if
  end function

  ! `like` is any value of the element's type. With no bounds it is a scalar.
  recursive integer(c_int) function placid_create(runtime, like, made, bounds) result(status)
    type(placid_runtime), intent(in) :: runtime
    class(*), intent(in) :: like
    type(placid_array), intent(out) :: made
    type(placid_box), intent(in), optional :: bounds
    type(placid_box) :: box
    if (present(bounds)) box = bounds
    status = c_array_create(runtime, storage_size(like, c_size_t) / 8, box, column_major, made)
    if (status == placid_ok) status = c_set_kind(made, kind_of(like))
  end function

  recursive pure integer(c_int) function kind_of(element)
    class(*), intent(in) :: element
    select type (element)
    type is (integer(c_int32_t))
      kind_of = integer_kind
    type is (integer(c_int64_t))
      kind_of = integer_kind
    type is (real(c_float))
      kind_of = real_kind
    type is (real(c_double))
      kind_of = real_kind
    type is (complex(c_float))
      kind_of = complex_kind
    type is (complex(c_double))
      kind_of = complex_kind
    type is (logical)
      kind_of = logical_kind
    class default
      kind_of = unknown_kind
    end select
  end function

  recursive integer(c_int) function adopt_memory(runtime, values, bits, corners, made, first) result(status)
    type(placid_runtime), intent(in) :: runtime
    type(*), target :: values(..)
    integer, intent(in) :: bits
    ! Unless it is contiguous: the addresses of its first cell, and of the next along each dimension.
    type(c_ptr), intent(in) :: corners(0:)
    type(placid_array), intent(out) :: made
    integer, intent(in), optional :: first(:)
    integer(c_int64_t) :: lower(rank(values))
    integer(c_int64_t), target :: strides(4)
    integer(c_intptr_t) :: bytes(0:4)
    type(c_ptr) :: memory, given_strides
    integer :: d
    lower = 1
    if (present(first)) then
      if (size(first) /= rank(values)) then
        status = refusal('give one lower bound for each dimension')
        return
      end if
      lower = first
    end if
    if (rank(values) > 0) then
      ! gfortran gives this extent to the empty x(1:-1) too, and other negative ones to other empties.
      if (size(values, rank(values), c_int64_t) == -1) then
        status = refusal('the last extent is -1, as of an assumed-size array: give a section, such as x(:n)')
        return
      end if
    end if
    memory = c_null_ptr
    given_strides = c_null_ptr
    if (c_associated(corners(0))) then
      bytes = transfer(corners, bytes)
      strides = (bytes(1:) - bytes(0)) / (bits / 8)
      if (any(mod(bytes(1:) - bytes(0), int(bits / 8, c_intptr_t)) /= 0)) then
        status = refusal('the elements of this section are not a whole number of elements apart')
        return
      end if
      ! A dimension of one cell gets the stride that keeps the array column-major.
      if (strides(1) == 0) strides(1) = 1
      do d = 2, rank(values)
        if (strides(d) == 0) strides(d) = strides(d - 1) * size(values, d - 1, c_int64_t)
      end do
      memory = corners(0)
      given_strides = c_loc(strides)
    else if (size(values, kind=c_size_t) > 0) then
      memory = c_loc(values)
    end if
    status = c_array_adopt(runtime, memory, int(bits / 8, c_size_t), &
                           box_of(lower, lower + shape(values, c_int64_t) - 1), column_major, given_strides, made)
  end function

  recursive integer(c_int) function placid_array_name(array, name)
    type(placid_array), intent(in) :: array
    character(*), intent(in) :: name
    placid_array_name = c_array_name(array, trim(name) // c_null_char)
  end function

  ! Places in column-major order. A grid of rank 1 splits dimension `split`, by default the first.
  recursive integer(c_int) function placid_grid_create(places, extents, made, split) result(status)
    integer(c_int), intent(in) :: places(:)
    integer, intent(in) :: extents(:)
    type(placid_grid), intent(out) :: made
    integer, intent(in), optional :: split
    integer(c_int) :: by_rows(size(places))
    integer :: position, rest, row, d
    if (any(extents < 1) .or. product(extents) /= size(places)) then
      status = refusal('the extents of a grid must multiply to its places')
      return
    end if
    do position = 1, size(places)
      rest = position - 1
      row = 0
      do d = 1, size(extents)
        row = row * extents(d) + mod(rest, extents(d))
        rest = rest / extents(d)
      end do
      by_rows(row + 1) = places(position)
    end do
    d = 0
    if (present(split)) d = split - 1
    status = c_grid_create(by_rows, size(extents), int(extents, c_int64_t), d, made)
  end function

  recursive integer(c_int) function placid_grid_of_all_devices(runtime, split, made)
    type(placid_runtime), intent(in) :: runtime
    integer, intent(in) :: split
    type(placid_grid), intent(out) :: made
    placid_grid_of_all_devices = c_grid_of_all_devices(runtime, split - 1, made)
  end function

  ! The same places, of which number p gets the indices starts(p) to starts(p + 1) - 1.
  recursive integer(c_int) function placid_grid_blocked_at(grid, starts, made)
    type(placid_grid), intent(in) :: grid
    integer, intent(in) :: starts(:)
    type(placid_grid), intent(out) :: made
    placid_grid_blocked_at = c_grid_blocked_at(grid, int(starts, c_int64_t), size(starts, kind=c_size_t), made)
  end function

  ! Regions, for the second argument of placid_read, placid_write, placid_overwrite and placid_rw.

  recursive pure type(placid_access) function placid_cells(first, last) result(region)
    integer, intent(in) :: first(:), last(:)
    region%region = in_box
    region%box = placid_range(first, last)
  end function

  ! `clipped` is for a task whose box passes the array's edge on purpose.
  recursive pure type(placid_access) function placid_piece(clipped) result(region)
    logical, intent(in), optional :: clipped
    region%region = piece
    if (present(clipped)) region%region = merge(clipped_piece, piece, clipped)
  end function

  recursive pure type(placid_access) function placid_halo(radius, periodic, corners) result(region)
    integer, intent(in) :: radius
    logical, intent(in), optional :: periodic(:), corners
    integer :: d
    region%region = halo
    region%radius = radius
    if (present(corners)) region%region = merge(halo, faces, corners)
    if (.not. present(periodic)) return
    do d = 1, size(periodic)
      if (periodic(d)) region%periodic = ibset(region%periodic, min(d - 1, 4))
    end do
  end function

  recursive pure type(placid_access) function placid_via(indices, starts) result(region)
    type(placid_array), intent(in) :: indices
    type(placid_array), intent(in), optional :: starts
    region%region = via
    region%indices = indices
    if (present(starts)) region%starts = starts
  end function

  recursive pure type(placid_access) function placid_segments(starts) result(region)
    type(placid_array), intent(in) :: starts
    region%region = segments
    region%starts = starts
  end function

  recursive pure type(placid_access) function access_to(array, mode, region, place) result(access)
    type(placid_array), intent(in) :: array
    integer, intent(in) :: mode
    type(placid_access), intent(in), optional :: region
    integer(c_int), intent(in), optional :: place
    if (present(region)) access = region
    if (present(place)) access%place = place
    access%array = array
    access%mode = mode
  end function

  recursive pure type(placid_access) function placid_read(array, region, place)
    type(placid_array), intent(in) :: array
    type(placid_access), intent(in), optional :: region
    integer(c_int), intent(in), optional :: place
    placid_read = access_to(array, 1, region, place)
  end function

  recursive pure type(placid_access) function placid_write(array, region, place)
    type(placid_array), intent(in) :: array
    type(placid_access), intent(in), optional :: region
    integer(c_int), intent(in), optional :: place
    placid_write = access_to(array, 2, region, place)
  end function

  recursive pure type(placid_access) function placid_overwrite(array, region, place)
    type(placid_array), intent(in) :: array
    type(placid_access), intent(in), optional :: region
    integer(c_int), intent(in), optional :: place
    placid_overwrite = access_to(array, 5, region, place)
  end function

  recursive pure type(placid_access) function placid_rw(array, region, place)
    type(placid_array), intent(in) :: array
    type(placid_access), intent(in), optional :: region
    integer(c_int), intent(in), optional :: place
    placid_rw = access_to(array, 3, region, place)
  end function

  ! The same access, whose pointer is contiguous.
  recursive pure type(placid_access) function placid_packed(access)
    type(placid_access), intent(in) :: access
    placid_packed = access
    placid_packed%packed = 1
  end function

  ! `argument_bytes` of the argument are copied. Without that, it must outlive the task.
  recursive integer(c_int) function placid_submit(runtime, accesses, host, device, argument, argument_bytes, &
                                        name, priority, place, grid, box) result(status)
    type(placid_runtime), intent(in) :: runtime
    type(placid_access), intent(in), target, contiguous :: accesses(:)
    procedure(placid_body), optional :: host, device
    type(*), intent(in), target, optional :: argument
    integer(c_size_t), intent(in), optional :: argument_bytes
    character(*), intent(in), optional :: name
    integer(c_int), intent(in), optional :: priority, place
    type(placid_grid), intent(in), optional :: grid
    type(placid_box), intent(in), optional :: box
    character(:, kind=c_char), allocatable, target :: text
    type(c_task) :: task
    task%access_count = size(accesses)
    if (size(accesses) > 0) task%accesses = c_loc(accesses)
    if (present(host)) task%host = c_funloc(host)
    if (present(device)) task%device = c_funloc(device)
    if (present(argument)) task%argument = c_loc(argument)
    if (present(argument_bytes)) task%argument_bytes = argument_bytes
    if (present(priority)) task%priority = priority
    if (present(place)) task%place = place
    if (present(grid)) task%grid = grid
    if (present(box)) task%box = box
    if (present(name)) then
      text = trim(name) // c_null_char
      task%name = c_loc(text)
    end if
    status = c_submit(runtime, task)
  end function

  ! A body's view of its access number `which`, from 1. Past the last, it has no elements' size.
  recursive type(placid_view) function placid_view_of(task, which) result(view)
    type(placid_call), intent(in) :: task
    integer, intent(in) :: which
    type(placid_view), pointer :: views(:)
    if (which < 1 .or. which > task%view_count) return
    call c_f_pointer(task%views, views, [task%view_count])
    view = views(which)
  end function

  recursive pure integer(c_int64_t) function common_divisor(a, b) result(divisor)
    integer(c_int64_t), intent(in) :: a, b
    divisor = a
    if (b /= 0) divisor = common_divisor(b, mod(a, b))
  end function

  ! The view as the section (:last:skip) of a contiguous array, at `start`, whose extents are `room`.
  recursive integer(c_int) function cells_of(view, wanted_rank, bits, wanted_kind, start, room, last, skip) &
      result(status)
    type(placid_view), intent(in) :: view
    integer, intent(in) :: wanted_rank, bits, wanted_kind
    type(c_ptr), intent(out) :: start
    integer(c_int64_t), intent(out) :: room(4), last(4), skip(4)
    integer(c_int64_t) :: step, next_step  ! of that array, in a dimension and in the one after it
    integer :: d
    if (view%bounds%rank /= wanted_rank .or. view%element_bytes /= bits / 8) then
      status = refusal('the pointer and the view differ in rank or in the size of an element')
      return
    end if
    if (view%element_kind /= wanted_kind .and. view%element_kind /= unknown_kind) then
      status = refusal('the pointer and the view differ in the type of an element')
      return
    end if
    last = max(view%bounds%hi - view%bounds%lo, 0_c_int64_t)
    room = last
    skip = 1
    start = c_loc(nothing)
    if (all(last > 0)) then
      start = view%data
      next_step = 0
      do d = wanted_rank, 1, -1
        step = next_step
        if (last(d) > 1) step = common_divisor(view%stride(d), next_step)
        if (d == 1) step = 1
        if (last(d) > 1) skip(d) = view%stride(d) / step
        last(d) = (last(d) - 1) * skip(d) + 1
        room(d) = last(d)
        if (next_step > 0) room(d) = next_step / step
        if (room(d) < last(d)) then
          status = refusal('the view is not column-major')
          return
        end if
        next_step = step
      end do
    end if
    status = placid_ok
  end function

#define ELEMENT real(c_float)
#define ITS_KIND real_kind
#define ADOPT adopt_real4
#define POINT point_real4
#define FILL fill_real4
#include "typed_calls.inc"
#define ELEMENT real(c_double)
#define ITS_KIND real_kind
#define ADOPT adopt_real8
#define POINT point_real8
#define FILL fill_real8
#include "typed_calls.inc"
#define ELEMENT integer(c_int32_t)
#define ITS_KIND integer_kind
#define ADOPT adopt_integer4
#define POINT point_integer4
#define FILL fill_integer4
#include "typed_calls.inc"
#define ELEMENT integer(c_int64_t)
#define ITS_KIND integer_kind
#define ADOPT adopt_integer8
#define POINT point_integer8
#define FILL fill_integer8
#include "typed_calls.inc"
#define ELEMENT complex(c_double)
#define ITS_KIND complex_kind
#define ADOPT adopt_complex8
#define POINT point_complex8
#define FILL fill_complex8
#include "typed_calls.inc"

end module
