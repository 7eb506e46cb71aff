  ! The calls that placid.F90 has for each type of element.

  ! The array needs the target attribute. Its indices start at `first`, or at 1.
  recursive integer(c_int) function ADOPT(runtime, values, made, first) result(status)
    type(placid_runtime), intent(in) :: runtime
    ELEMENT, intent(inout), target :: values(..)
    type(placid_array), intent(out) :: made
    integer, intent(in), optional :: first(:)
    type(c_ptr) :: at(0:4)
    integer :: n(4)  ! the second index in each dimension, if it has one
    at = c_null_ptr
    if (.not. is_contiguous(values) .and. size(values, kind=c_size_t) > 0 .and. rank(values) <= 4) then
      n(:rank(values)) = int(min(shape(values, c_int64_t), 2_c_int64_t))
      select rank (values)
      rank (1)
        at = c_loc(values(1))
        at(1) = c_loc(values(n(1)))
      rank (2)
        at = c_loc(values(1, 1))
        at(1:2) = [c_loc(values(n(1), 1)), c_loc(values(1, n(2)))]
      rank (3)
        at = c_loc(values(1, 1, 1))
        at(1:3) = [c_loc(values(n(1), 1, 1)), c_loc(values(1, n(2), 1)), c_loc(values(1, 1, n(3)))]
      rank (4)
        at = [c_loc(values(1, 1, 1, 1)), c_loc(values(n(1), 1, 1, 1)), c_loc(values(1, n(2), 1, 1)), &
              c_loc(values(1, 1, n(3), 1)), c_loc(values(1, 1, 1, n(4)))]
      end select
    end if
    status = adopt_memory(runtime, values, storage_size(values), at, made, first)
    if (status == placid_ok) status = c_set_kind(made, ITS_KIND)
  end function

  recursive integer(c_int) function FILL(runtime, access, element) result(status)
    type(placid_runtime), intent(in) :: runtime
    type(placid_access), intent(in) :: access
    ELEMENT, intent(in) :: element
    status = c_fill(runtime, access, element, storage_size(element, c_size_t) / 8, ITS_KIND)
  end function

  ! Points at the view's cells, with the array's own indices.
  recursive integer(c_int) function POINT(view, cells) result(status)
    type(placid_view), intent(in) :: view
    ELEMENT, pointer, intent(out) :: cells(..)
    ELEMENT, pointer :: all0, all1(:), all2(:, :), all3(:, :, :), all4(:, :, :, :)
    type(c_ptr) :: start
    integer(c_int64_t) :: room(4), n(4), s(4), lo(4)
    status = cells_of(view, rank(cells), storage_size(cells), ITS_KIND, start, room, n, s)
    if (status /= placid_ok) return
    lo = view%bounds%lo
    select rank (cells)
    rank (0)
      call c_f_pointer(start, all0)
      cells => all0
    rank (1)
      call c_f_pointer(start, all1, room(:1))
      cells(lo(1):) => all1(:n(1):s(1))
    rank (2)
      call c_f_pointer(start, all2, room(:2))
      cells(lo(1):, lo(2):) => all2(:n(1):s(1), :n(2):s(2))
    rank (3)
      call c_f_pointer(start, all3, room(:3))
      cells(lo(1):, lo(2):, lo(3):) => all3(:n(1):s(1), :n(2):s(2), :n(3):s(3))
    rank (4)
      call c_f_pointer(start, all4, room)
      cells(lo(1):, lo(2):, lo(3):, lo(4):) => all4(:n(1):s(1), :n(2):s(2), :n(3):s(3), :n(4):s(4))
    end select
  end function

#undef ELEMENT
#undef ITS_KIND
#undef ADOPT
#undef POINT
#undef FILL
