// Checks the arguments of C callers, and turns exceptions into status codes and messages.
#include "bindings/c/conversions.hpp"

#include "base/per_thread.hpp"

namespace placid::detail::c {

namespace {

index_array integers_of(placid_array given, const char* role, int most_rank) {
  const array_entry& array = arrays()[given];
  const bool has_integers = array.kind == PLACID_UNKNOWN_KIND || array.kind == PLACID_INTEGER ||
                            array.kind == PLACID_UNSIGNED;
  if (!has_integers || !std::has_single_bit(array.element_bytes) ||
      array.element_bytes > sizeof(index_t)) {
    throw usage_error(concat(array.name(), " cannot be ", role, ", since each element is ",
                             describe_element(array.kind, array.element_bytes)));
  }
  if (array.rank < 1 || array.rank > most_rank)
    throw usage_error(
        concat(array.name(), " cannot be ", role, ", since it has rank ", array.rank));
  return {array.array(), array.kind != PLACID_UNSIGNED};
}

indirect_region indirect_region_of(const placid_access& access) {
  using enum indirection::kind;
  const bool is_via = access.region == PLACID_VIA;
  indirect_region made{{!is_via ? segments : access.starts != nullptr ? segmented_rows : rows}};
  if (is_via) made.indices = integers_of(access.indices, "indices", 2);
  if (made.type != rows) made.starts = integers_of(access.starts, "starts", 1);
  return made;
}

access_data cells_of(const placid_access& access, const array_entry& array, access_mode mode) {
  if (access.region == PLACID_WHOLE) return {array.array(), mode};
  if (access.region == PLACID_BOX) {
    if (access.box.rank != array.rank) {
      throw usage_error(concat("an access has a box of rank ", access.box.rank, ", but ",
                               array.name(), " has rank ", array.rank));
    }
    return {array.array(), mode, region_of(access.box)};
  }
  if (access.region == PLACID_VIA || access.region == PLACID_SEGMENTS) {
    if (array.rank == 0)
      throw usage_error(array.name() + " has rank 0, so no index can name its cells");
    return {array.array(), mode, rule_of<1>(indirect_region_of(access))};
  }
  if (access.region < PLACID_PIECE || access.region > PLACID_CLIPPED_PIECE)
    throw usage_error(concat("an access has the unknown region ", access.region));
  relative_region grown{{.has_corners = access.region != PLACID_FACES,
                         .must_fit = access.region == PLACID_PIECE,
                         .wrapping = access.periodic}};
  if (access.region == PLACID_HALO || access.region == PLACID_FACES)
    std::ranges::copy(access.radius, grown.radii.begin());
  return {array.array(), mode, rule_of<1>(grown)};
}

access_data scratch_of(const placid_access& access) {
  if (access.box.rank != 1 || access.box.lo[0] != 0)
    throw usage_error("the box of scratch must be [0, bytes)");
  return {1, region_of(access.box)};
}

access_mode mode_of(int mode, const array_entry& array) {
  if (mode == PLACID_READ) return access_mode::read;
  if (mode != PLACID_WRITE && mode != PLACID_OVERWRITE && mode != PLACID_READ_WRITE)
    throw usage_error(concat("an access to ", array.name(), " has the unknown mode ", mode));
  if (array.is_const)
    throw usage_error(array.name() + " was adopted read-only, so it cannot be written");
  if (mode == PLACID_OVERWRITE) return access_mode::overwrite;
  return mode == PLACID_WRITE ? access_mode::write : access_mode::read_write;
}

}  // namespace

void refuse_null(const char* what) {
  throw usage_error(concat(what, " is a null pointer"));
}

region region_of(const placid_box& box) {
  if (box.rank < 0 || box.rank > max_rank)
    throw usage_error(concat("a box has rank ", box.rank, ", but ranks are 0 to ", max_rank));
  region cells;
  std::copy_n(box.lo, box.rank, cells.lo.begin());
  std::copy_n(box.hi, box.rank, cells.hi.begin());
  return cells;
}

data_place data_place_of(placid_place place, placid_grid grid) {
  if (place >= PLACID_FIRST_DEVICE) return data_place::device(place - PLACID_FIRST_DEVICE);
  if (place == PLACID_DEFAULT_PLACE) return data_place::affine();
  if (place == PLACID_HOST || place == PLACID_MANAGED) return data_place::device(place);
  if (place == PLACID_AUTO) return data_place::device_auto();
  if (place == PLACID_COMPOSITE)
    return data_place::composite(grids()[grid].split, grids()[grid].grid);
  throw usage_error(concat(place, " is no place; device n is PLACID_DEVICE(n)"));
}

exec_place exec_place_of(placid_place place) {
  if (place == PLACID_DEFAULT_PLACE || place == PLACID_AUTO) return exec_place::device_auto();
  if (place == PLACID_MANAGED || place == PLACID_COMPOSITE)
    throw usage_error("a task cannot run at PLACID_MANAGED or PLACID_COMPOSITE, which hold data");
  return data_place_of(place).get_affine_exec_place();
}

access_data access_of(const placid_access& access, const array_entry* array) {
  access_data made = array != nullptr ? cells_of(access, *array, mode_of(access.mode, *array))
                                      : scratch_of(access);
  if (access.place != PLACID_DEFAULT_PLACE) made.place = data_place_of(access.place, access.grid);
  made.is_packed = access.packed != 0;
  return made;
}

const array_entry& data_of(placid_array array, const char* call) {
  const array_entry& found = arrays()[array];
  if (found.element_bytes == 0) throw usage_error(concat("a token has no data to ", call));
  return found;
}

std::string describe_element(int kind, std::size_t bytes) {
  constexpr std::array names{"a value", "an integer",       "an unsigned integer",
                             "a real",  "a complex number", "a logical"};
  if (kind < 0 || kind >= std::ssize(names))
    throw usage_error(concat("the element kind ", kind, " is unknown"));
  return concat(names[kind], " of ", bytes, " bytes");
}

std::string& last_error() {
  return per_thread<std::string, callback_failure>();
}

callback_failure::callback_failure(placid_status returned)
    : std::runtime_error(last_error().empty() ? concat("it returned ", static_cast<int>(returned))
                                              : last_error()),
      status(returned) {}

placid_status report_current_exception() noexcept {
  const auto report = [](const std::exception& problem, placid_status status) {
    last_error() = problem.what();
    return status;
  };
  try {
    throw;
  } catch (const callback_failure& problem) {
    return report(problem, problem.status);
  } catch (const usage_error& problem) {
    return report(problem, PLACID_USAGE_ERROR);
  } catch (const out_of_memory& problem) {
    return report(problem, PLACID_OUT_OF_MEMORY);
  } catch (const device_error& problem) {
    return report(problem, PLACID_DEVICE_ERROR);
  } catch (const task_error& problem) {
    return report(problem, PLACID_TASK_ERROR);
  } catch (const std::bad_alloc& problem) {
    return report(problem, PLACID_OUT_OF_MEMORY);
  } catch (const std::exception& problem) {
    return report(problem, PLACID_OTHER_ERROR);
  } catch (...) {
    return report(std::runtime_error("a callback threw something unknown"), PLACID_OTHER_ERROR);
  }
}

}  // namespace placid::detail::c

const char* placid_last_error(void) {
  return placid::detail::c::last_error().c_str();
}

placid_status placid_fail(const char* message) {
  placid::detail::c::last_error() = message != nullptr ? message : "";
  return PLACID_TASK_ERROR;
}
