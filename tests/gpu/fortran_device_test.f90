! A Fortran body that enqueues CUDA work on its task's stream.
module fortran_device_tasks
  use placid
  implicit none
  integer(c_int), parameter :: device_to_device = 3
  interface
    integer(c_int) function cuda_copy(to, to_pitch, from, from_pitch, width, height, way, stream) &
        bind(c, name='cudaMemcpy2DAsync')
      import
      type(c_ptr), value :: to, from, stream
      integer(c_size_t), value :: to_pitch, from_pitch, width, height
      integer(c_int), value :: way
    end function
  end interface
contains
  recursive integer(c_int) function copy_section(task) result(status) bind(c)
    type(placid_call), intent(in) :: task
    type(placid_view) :: from, to
    from = placid_view_of(task, 1)
    to = placid_view_of(task, 2)
    associate (bytes => to%element_bytes, extent => to%bounds%hi - to%bounds%lo)
      status = cuda_copy(to%data, to%stride(2) * bytes, from%data, from%stride(2) * bytes, &
                         extent(1) * bytes, extent(2), device_to_device, task%stream)
    end associate
  end function
end module

program fortran_device_test
  use fortran_device_tasks
  implicit none
  type(placid_runtime) :: runtime
  type(placid_array) :: x, y
  integer(c_int32_t), target :: source(50, 40), copied(50, 40)
  integer(c_int32_t) :: wanted(50, 40)
  integer :: i, unset

  if (placid_runtime_create(runtime, 'cuda') /= placid_ok) then
    call get_environment_variable('PLACID_TEST_REQUIRE_GPU', status=unset)
    if (unset == 0) error stop placid_last_error()
    print *, 'Skipped: ', placid_last_error()
    stop
  end if

  source = reshape([(i, i=1, size(source))], shape(source))
  copied = -1
  wanted = -1
  wanted(11:30, 21:30) = source(2:21, 3:12)
  call placid_check(placid_adopt(runtime, source, x))
  call placid_check(placid_adopt(runtime, copied, y))
  call placid_check(placid_submit(runtime, [placid_read(x, placid_cells([2, 3], [21, 12])), &
                                            placid_write(y, placid_cells([11, 21], [30, 30]))], &
                                  device=copy_section))
  call placid_check(placid_array_detach(y))
  call placid_check(placid_runtime_destroy(runtime))
  if (any(copied /= wanted)) error stop 'the section that the device copied'
end program
