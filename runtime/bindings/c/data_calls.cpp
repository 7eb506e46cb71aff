// The C calls on arrays, grids and guards.
#include "bindings/c/conversions.hpp"

namespace placid::detail::c {

namespace {

struct guard_entry {
  static constexpr const char* noun = "guard";
  static constexpr std::uint64_t tag = 0xA4;
  guard_pointer held;
};

array_description describe(std::size_t element_bytes, const placid_box* bounds, int layout) {
  if (element_bytes == 0 || element_bytes >> 32U != 0)
    throw usage_error(concat("an element cannot have ", element_bytes, " bytes"));
  if (layout != PLACID_ROW_MAJOR && layout != PLACID_COLUMN_MAJOR)
    throw usage_error(concat("the layout ", layout, " is unknown"));
  return {
      .element_bytes = element_bytes,
      .rank = given(bounds, "the box").rank,
      .bounds = region_of(*bounds),
      .layout = layout == PLACID_ROW_MAJOR ? layout_kind::row_major : layout_kind::column_major};
}

array_entry adopt(placid_runtime runtime, const void* memory, array_description array,
                  const int64_t* strides, bool is_const) {
  array.adopted = true;
  array.memory = memory;
  array.is_const = is_const;
  if (strides != nullptr) {
    array.layout = layout_kind::strided;
    std::copy_n(strides, array.rank, array.strides.begin());
  }
  return {runtime_of(runtime).make_array(array), array.element_bytes, array.rank, is_const};
}

array_handle* handle_of(placid_array array) {
  return arrays()[array].array().get();
}

grid_entry split_over(const exec_place_grid& grid, int split) {
  return {grid, split == 0 ? blocked() : blocked(split)};
}

placid_status acquire(placid_runtime runtime, const placid_access* access, const stream* order,
                      placid_view* view, placid_guard* made) {
  return making(made, [&] {
    const array_entry& array = data_of(given(access, "the access").array, "acquire");
    given(view, "the view").element_bytes = array.element_bytes;
    view->element_kind = array.kind;
    std::array<std::byte, most_view_bytes> packed{};
    guard_entry guard{
        runtime_of(runtime).acquire_cells(access_of(*access, &array), packed.data(), order)};
    read_view(packed.data(), array.rank, *view);
    return guard;
  });
}

}  // namespace

extern "C" {

placid_status placid_array_create(placid_runtime runtime, size_t element_bytes,
                                  const placid_box* bounds, int layout, placid_array* made) {
  return making(made, [&] {
    const array_description array = describe(element_bytes, bounds, layout);
    return array_entry{runtime_of(runtime).make_array(array), element_bytes, array.rank, false};
  });
}

placid_status placid_array_adopt(placid_runtime runtime, void* memory, size_t element_bytes,
                                 const placid_box* bounds, int layout, const int64_t* strides,
                                 placid_array* made) {
  return making(made, [&] {
    return adopt(runtime, memory, describe(element_bytes, bounds, layout), strides, false);
  });
}

placid_status placid_array_adopt_const(placid_runtime runtime, const void* memory,
                                       size_t element_bytes, const placid_box* bounds, int layout,
                                       const int64_t* strides, placid_array* made) {
  return making(made, [&] {
    return adopt(runtime, memory, describe(element_bytes, bounds, layout), strides, true);
  });
}

placid_status placid_token_create(placid_runtime runtime, placid_array* made) {
  return making(made, [&] { return array_entry{runtime_of(runtime).make_array({}), 0, 0, false}; });
}

placid_status placid_array_destroy(placid_array array) {
  return destroying<array_entry>(array);
}

placid_status placid_array_set_kind(placid_array array, int element_kind) {
  return guarded([&] {
    const array_entry& found = data_of(array, "give a kind");
    const std::string wanted = describe_element(element_kind, found.element_bytes);
    if (found.kind != PLACID_UNKNOWN_KIND && found.kind != element_kind) {
      throw usage_error(concat("an element of ", found.name(), " is ",
                               describe_element(found.kind, found.element_bytes), ", not ",
                               wanted));
    }
    arrays()[array].kind = element_kind;
  });
}

placid_status placid_array_name(placid_array array, const char* name) {
  return guarded([&] { rename(handle_of(array), &given(name, "the name")); });
}

placid_status placid_array_bounds(placid_array array, placid_box* bounds) {
  return guarded([&] {
    const array_entry& found = arrays()[array];
    given(bounds, "the box") = to_c_box(bounds_of(found.array().get()), found.rank);
  });
}

placid_status placid_array_resize(placid_array array, int64_t length) {
  return guarded([&] {
    if (arrays()[array].rank == 0) throw usage_error("a scalar has no dimension to resize");
    resize(handle_of(array), length);
  });
}

placid_status placid_array_in_plain_memory(placid_array array) {
  return guarded([&] { use_plain_memory(handle_of(array)); });
}

placid_status placid_array_after(placid_array array, placid_stream producer) {
  return guarded([&] { follow_producer(handle_of(array), producer); });
}

placid_status placid_array_detach(placid_array array) {
  return guarded([&] { detach(handle_of(array), nullptr); });
}

placid_status placid_array_detach_on(placid_array array, placid_stream consumer) {
  const stream order(consumer);
  return guarded([&] { detach(handle_of(array), &order); });
}

placid_status placid_grid_create(const placid_place* places, int rank, const int64_t* extents,
                                 int split, placid_grid* made) {
  return making(made, [&] {
    constexpr index_t most_places = 1 << 20;
    if (rank < 1 || rank > max_rank) throw usage_error(concat("a grid cannot have rank ", rank));
    const std::span<const int64_t> shape(&given(extents, "the list of extents"), rank);
    index_t count = 1;
    for (const index_t each : shape) {
      count *= std::clamp<index_t>(each, 0, most_places + 1);
      if (count < 1 || count > most_places)
        throw usage_error(concat("a grid has from 1 to ", most_places, " places"));
    }
    std::vector<exec_place> members;
    for (const placid_place each : std::span(&given(places, "the list of places"), count))
      members.push_back(exec_place_of(each));
    exec_place_grid grid(members);
    if (rank == 2) grid = grid.reshape(shape[0], shape[1]);
    if (rank == 3) grid = grid.reshape(shape[0], shape[1], shape[2]);
    if (rank == 4) grid = grid.reshape(shape[0], shape[1], shape[2], shape[3]);
    return split_over(grid, split);
  });
}

placid_status placid_grid_of_all_devices(placid_runtime runtime, int split, placid_grid* made) {
  return making(made, [&] { return split_over(runtime_of(runtime).all_devices(), split); });
}

placid_status placid_grid_blocked_at(placid_grid grid, const int64_t* offsets, size_t count,
                                     placid_grid* made) {
  return making(made, [&] {
    const std::span starts(&given(offsets, "the list of offsets"), count);
    return grid_entry{grids()[grid].grid, placid::blocked_at({starts.begin(), starts.end()})};
  });
}

placid_status placid_grid_destroy(placid_grid grid) {
  return destroying<grid_entry>(grid);
}

placid_status placid_fill(placid_runtime runtime, const placid_access* to, const void* element,
                          size_t element_bytes) {
  return placid_fill_kind(runtime, to, element, element_bytes, PLACID_UNKNOWN_KIND);
}

placid_status placid_fill_kind(placid_runtime runtime, const placid_access* to, const void* element,
                               size_t element_bytes, int element_kind) {
  return guarded([&] {
    const array_entry& array = data_of(given(to, "the access").array, "fill");
    if (to->mode == PLACID_READ)
      throw usage_error(concat("a fill of ", array.name(), " needs to write it"));
    if (element_bytes != array.element_bytes || !are_alike(element_kind, array.kind)) {
      throw usage_error(concat("a fill of ", array.name(), " needs ",
                               describe_element(array.kind, array.element_bytes), ", not ",
                               describe_element(element_kind, element_bytes)));
    }
    runtime_of(runtime).submit_built_in(
        call_kind::fill, access_of(*to, &array), nullptr,
        {&given(static_cast<const std::byte*>(element), "the value"), element_bytes});
  });
}

placid_status placid_copy(placid_runtime runtime, const placid_access* from,
                          const placid_access* to) {
  return guarded([&] {
    const array_entry& source = data_of(given(from, "the source").array, "copy");
    const array_entry& target = data_of(given(to, "the target").array, "copy");
    if (from->mode != PLACID_READ || to->mode == PLACID_READ)
      throw usage_error("a copy must read its source and write its target");
    if (source.element_bytes != target.element_bytes || source.rank != target.rank ||
        !are_alike(source.kind, target.kind)) {
      throw usage_error(concat("cannot copy ", source.name(), " to ", target.name(),
                               ": their ranks, or the sizes or kinds of their elements, differ"));
    }
    const access_data written = access_of(*to, &target);
    runtime_of(runtime).submit_built_in(call_kind::copy, access_of(*from, &source), &written);
  });
}

placid_status placid_prefetch(placid_runtime runtime, const placid_access* access) {
  return guarded([&] {
    const array_entry& array = data_of(given(access, "the access").array, "prefetch");
    runtime_of(runtime).submit_built_in(call_kind::prefetch, access_of(*access, &array));
  });
}

placid_status placid_migrate(placid_runtime runtime, placid_array array, placid_place place) {
  return guarded([&] {
    const access_data all(data_of(array, "migrate").array(), access_mode::read);
    runtime_of(runtime).submit_built_in(call_kind::migrate, placed_at(all, data_place_of(place)));
  });
}

placid_status placid_discard(placid_runtime runtime, placid_array array) {
  return guarded([&] {
    placid_access all{};
    all.mode = PLACID_WRITE;
    runtime_of(runtime).submit_built_in(call_kind::discard,
                                        access_of(all, &data_of(array, "discard")));
  });
}

placid_status placid_acquire(placid_runtime runtime, const placid_access* access, placid_view* view,
                             placid_guard* made) {
  return acquire(runtime, access, nullptr, view, made);
}

placid_status placid_acquire_on(placid_runtime runtime, const placid_access* access,
                                placid_stream stream, placid_view* view, placid_guard* made) {
  const placid::stream order(stream);
  return acquire(runtime, access, &order, view, made);
}

placid_status placid_release(placid_guard guard) {
  return destroying<guard_entry>(guard);
}

}  // extern "C"

}  // namespace placid::detail::c
