! The declarations of placid.h. Calls named c_ have a Fortran form in placid.F90.
module placid_c
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int), parameter :: placid_ok = 0, placid_usage_error = 1, placid_task_error = 2, &
    placid_out_of_memory = 3, placid_device_error = 4, placid_other_error = 5
  integer(c_int), parameter :: placid_default_place = 0, placid_host = -1, placid_managed = -2, &
    placid_auto = -3, placid_composite = -4
  integer(c_int), parameter :: first_device = 4096, column_major = 1
  integer(c_int), parameter :: in_box = 1, piece = 2, halo = 3, faces = 4, clipped_piece = 5, via = 6, segments = 7
  integer(c_int), parameter :: unknown_kind = 0, integer_kind = 1, real_kind = 3, complex_kind = 4, logical_kind = 5

  type, bind(c) :: placid_runtime
    type(c_ptr) :: handle = c_null_ptr
  end type
  type, bind(c) :: placid_array
    type(c_ptr) :: handle = c_null_ptr
  end type
  type, bind(c) :: placid_grid
    type(c_ptr) :: handle = c_null_ptr
  end type
  type, bind(c) :: placid_guard
    type(c_ptr) :: handle = c_null_ptr
  end type
  type, bind(c) :: placid_recording
    type(c_ptr) :: handle = c_null_ptr
  end type
  type, bind(c) :: placid_completion
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! As in C, `hi` is one past the last index. placid_range() and placid_last() convert.
  type, bind(c) :: placid_box
    integer(c_int) :: rank = 0
    integer(c_int64_t) :: lo(4) = 0, hi(4) = 0
  end type

  type, bind(c) :: placid_access
    type(placid_array) :: array
    integer(c_int) :: mode = 0, region = 0
    type(placid_box) :: box
    integer(c_int64_t) :: radius(4) = 0
    integer(c_int) :: periodic = 0, place = 0
    type(placid_grid) :: grid
    type(placid_array) :: indices, starts
    integer(c_int) :: packed = 0
  end type

  type, bind(c) :: placid_view
    type(c_ptr) :: data = c_null_ptr
    integer(c_size_t) :: element_bytes = 0
    type(placid_box) :: bounds
    integer(c_int64_t) :: stride(4) = 0
    integer(c_int) :: element_kind = 0
  end type

  type, bind(c) :: placid_call
    type(c_ptr) :: views
    integer(c_size_t) :: view_count
    type(c_ptr) :: argument, stream
    type(placid_box) :: piece
  end type

  type, bind(c) :: c_task
    type(c_funptr) :: host = c_null_funptr, device = c_null_funptr
    type(c_ptr) :: accesses = c_null_ptr
    integer(c_size_t) :: access_count = 0
    type(c_ptr) :: argument = c_null_ptr
    integer(c_size_t) :: argument_bytes = 0
    type(c_ptr) :: name = c_null_ptr
    integer(c_int) :: priority = 0, place = 0
    type(placid_grid) :: grid
    type(placid_box) :: box
  end type

  abstract interface
    integer(c_int) function placid_body(task) bind(c)
      import
      type(placid_call), intent(in) :: task
    end function
    integer(c_int) function placid_tasks(argument) bind(c)
      import
      type(c_ptr), value :: argument
    end function
  end interface

  interface
    integer(c_int) function placid_runtime_destroy(runtime) bind(c)
      import
      type(placid_runtime), value :: runtime
    end function
    integer(c_int) function placid_device_count(runtime, count) bind(c)
      import
      type(placid_runtime), value :: runtime
      integer(c_int), intent(out) :: count
    end function
    integer(c_int) function placid_wait(runtime) bind(c)
      import
      type(placid_runtime), value :: runtime
    end function
    integer(c_int) function placid_wait_tasks_only(runtime) bind(c)
      import
      type(placid_runtime), value :: runtime
    end function
    integer(c_int) function placid_set_budget(runtime, place, bytes) bind(c)
      import
      type(placid_runtime), value :: runtime
      integer(c_int), value :: place
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function placid_trim(runtime) bind(c)
      import
      type(placid_runtime), value :: runtime
    end function
    integer(c_int) function placid_bytes_copied(runtime, bytes) bind(c)
      import
      type(placid_runtime), value :: runtime
      integer(c_size_t), intent(out) :: bytes
    end function
    integer(c_int) function placid_peak_bytes(runtime, place, bytes) bind(c)
      import
      type(placid_runtime), value :: runtime
      integer(c_int), value :: place
      integer(c_size_t), intent(out) :: bytes
    end function
    integer(c_int) function placid_token_create(runtime, made) bind(c)
      import
      type(placid_runtime), value :: runtime
      type(placid_array), intent(out) :: made
    end function
    integer(c_int) function placid_array_destroy(array) bind(c)
      import
      type(placid_array), value :: array
    end function
    integer(c_int) function placid_array_bounds(array, bounds) bind(c)
      import
      type(placid_array), value :: array
      type(placid_box), intent(out) :: bounds
    end function
    integer(c_int) function placid_array_resize(array, length) bind(c)
      import
      type(placid_array), value :: array
      integer(c_int64_t), value :: length
    end function
    integer(c_int) function placid_array_in_plain_memory(array) bind(c)
      import
      type(placid_array), value :: array
    end function
    integer(c_int) function placid_array_after(array, stream) bind(c)
      import
      type(placid_array), value :: array
      type(c_ptr), value :: stream
    end function
    integer(c_int) function placid_array_detach(array) bind(c)
      import
      type(placid_array), value :: array
    end function
    integer(c_int) function placid_array_detach_on(array, stream) bind(c)
      import
      type(placid_array), value :: array
      type(c_ptr), value :: stream
    end function
    integer(c_int) function c_grid_blocked_at(grid, offsets, count, made) bind(c, name='placid_grid_blocked_at')
      import
      type(placid_grid), value :: grid
      integer(c_int64_t), intent(in) :: offsets(*)
      integer(c_size_t), value :: count
      type(placid_grid), intent(out) :: made
    end function
    integer(c_int) function placid_grid_destroy(grid) bind(c)
      import
      type(placid_grid), value :: grid
    end function
    integer(c_int) function placid_copy(runtime, from, to) bind(c)
      import
      type(placid_runtime), value :: runtime
      type(placid_access), intent(in) :: from
      type(placid_access), intent(in) :: to
    end function
    integer(c_int) function placid_prefetch(runtime, access) bind(c)
      import
      type(placid_runtime), value :: runtime
      type(placid_access), intent(in) :: access
    end function
    integer(c_int) function placid_migrate(runtime, array, place) bind(c)
      import
      type(placid_runtime), value :: runtime
      type(placid_array), value :: array
      integer(c_int), value :: place
    end function
    integer(c_int) function placid_discard(runtime, array) bind(c)
      import
      type(placid_runtime), value :: runtime
      type(placid_array), value :: array
    end function
    integer(c_int) function placid_complete_later(made) bind(c)
      import
      type(placid_completion), intent(out) :: made
    end function
    integer(c_int) function placid_acquire(runtime, access, view, made) bind(c)
      import
      type(placid_runtime), value :: runtime
      type(placid_access), intent(in) :: access
      type(placid_view), intent(out) :: view
      type(placid_guard), intent(out) :: made
    end function
    integer(c_int) function placid_acquire_on(runtime, access, stream, view, made) bind(c)
      import
      type(placid_runtime), value :: runtime
      type(placid_access), intent(in) :: access
      type(c_ptr), value :: stream
      type(placid_view), intent(out) :: view
      type(placid_guard), intent(out) :: made
    end function
    integer(c_int) function placid_release(guard) bind(c)
      import
      type(placid_guard), value :: guard
    end function
    integer(c_int) function placid_run_on(runtime, stream, tasks, argument) bind(c)
      import
      type(placid_runtime), value :: runtime
      type(c_ptr), value :: stream
      procedure(placid_tasks) :: tasks
      type(c_ptr), value :: argument
    end function
    integer(c_int) function placid_record(runtime, tasks, argument, made) bind(c)
      import
      type(placid_runtime), value :: runtime
      procedure(placid_tasks) :: tasks
      type(c_ptr), value :: argument
      type(placid_recording), intent(out) :: made
    end function
    integer(c_int) function placid_repeat_while(runtime, flag, max_rounds, tasks, argument, rounds) &
        bind(c)
      import
      type(placid_runtime), value :: runtime
      type(placid_array), value :: flag
      integer(c_int64_t), value :: max_rounds
      procedure(placid_tasks) :: tasks
      type(c_ptr), value :: argument
      integer(c_int64_t), intent(out), optional :: rounds
    end function
    integer(c_int) function placid_replay(recording, times) bind(c)
      import
      type(placid_recording), value :: recording
      integer(c_int64_t), value :: times
    end function
    integer(c_int) function placid_recording_destroy(recording) bind(c)
      import
      type(placid_recording), value :: recording
    end function
    integer(c_int) function placid_fence(runtime, stream) bind(c)
      import
      type(placid_runtime), value :: runtime
      type(c_ptr), value :: stream
    end function
    integer(c_int) function placid_release_captured(runtime, stream) bind(c)
      import
      type(placid_runtime), value :: runtime
      type(c_ptr), value :: stream
    end function

    integer(c_int) function c_fail(message) bind(c, name='placid_fail')
      import
      character(kind=c_char), intent(in) :: message(*)
    end function
    integer(c_int) function c_finish(completion, failure) bind(c, name='placid_completion_finish')
      import
      type(placid_completion), value :: completion
      character(kind=c_char), intent(in), optional :: failure(*)
    end function
    integer(c_int) function c_runtime_create(machine, made) bind(c, name='placid_runtime_create')
      import
      character(kind=c_char), intent(in), optional :: machine(*)
      type(placid_runtime), intent(out) :: made
    end function
    integer(c_int) function c_array_create(runtime, element_bytes, bounds, layout, made) &
        bind(c, name='placid_array_create')
      import
      type(placid_runtime), value :: runtime
      integer(c_size_t), value :: element_bytes
      type(placid_box), intent(in) :: bounds
      integer(c_int), value :: layout
      type(placid_array), intent(out) :: made
    end function
    integer(c_int) function c_array_adopt(runtime, memory, element_bytes, bounds, layout, strides, made) &
        bind(c, name='placid_array_adopt')
      import
      type(placid_runtime), value :: runtime
      type(c_ptr), value :: memory
      integer(c_size_t), value :: element_bytes
      type(placid_box), intent(in) :: bounds
      integer(c_int), value :: layout
      type(c_ptr), value :: strides
      type(placid_array), intent(out) :: made
    end function
    integer(c_int) function c_array_name(array, name) bind(c, name='placid_array_name')
      import
      type(placid_array), value :: array
      character(kind=c_char), intent(in) :: name(*)
    end function
    integer(c_int) function c_grid_create(places, rank, extents, split, made) &
        bind(c, name='placid_grid_create')
      import
      integer(c_int), intent(in) :: places(*)
      integer(c_int), value :: rank
      integer(c_int64_t), intent(in) :: extents(*)
      integer(c_int), value :: split
      type(placid_grid), intent(out) :: made
    end function
    integer(c_int) function c_grid_of_all_devices(runtime, split, made) &
        bind(c, name='placid_grid_of_all_devices')
      import
      type(placid_runtime), value :: runtime
      integer(c_int), value :: split
      type(placid_grid), intent(out) :: made
    end function
    integer(c_int) function c_submit(runtime, task) bind(c, name='placid_submit')
      import
      type(placid_runtime), value :: runtime
      type(c_task), intent(in) :: task
    end function
    integer(c_int) function c_fill(runtime, access, element, element_bytes, element_kind) &
        bind(c, name='placid_fill_kind')
      import
      type(placid_runtime), value :: runtime
      type(placid_access), intent(in) :: access
      type(*), intent(in) :: element
      integer(c_size_t), value :: element_bytes
      integer(c_int), value :: element_kind
    end function
    integer(c_int) function c_set_kind(array, element_kind) bind(c, name='placid_array_set_kind')
      import
      type(placid_array), value :: array
      integer(c_int), value :: element_kind
    end function
    type(c_ptr) function c_last_error() bind(c, name='placid_last_error')
      import
    end function
    integer(c_size_t) function c_length(text) bind(c, name='strlen')
      import
      type(c_ptr), value :: text
    end function
  end interface
end module
