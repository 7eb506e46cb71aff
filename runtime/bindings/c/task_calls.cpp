// The C calls on runtimes, tasks and recordings.
#include <cstdio>
#include <cstdlib>
#include <memory_resource>
#include <stdexcept>

#include "bindings/c/conversions.hpp"
#include "bindings/c/stray_watch.hpp"

namespace placid::detail::c {

namespace {

/// A task with no more than this takes no memory from the heap.
constexpr std::size_t usual_accesses = 8;

struct recording_entry {
  static constexpr const char* noun = "recording";
  static constexpr std::uint64_t tag = 0xA5;
  recording tasks;
};

struct completion_entry {
  static constexpr const char* noun = "completion";
  static constexpr std::uint64_t tag = 0xA6;
  completion end;
};

class c_body {
public:
  explicit c_body(const placid_task& task)
      : host_(task.host),
        device_(task.device),
        argument_(task.argument_bytes == 0 ? const_cast<void*>(task.argument) : nullptr),
        shapes_at_((task.argument_bytes + sizeof(shape) - 1) / sizeof(shape) * sizeof(shape)) {
    if (task.argument_bytes >> 32U != 0) throw usage_error("a task's argument is over 4 GiB");
    const std::size_t bytes = shapes_at_ + task.access_count * sizeof(shape);
    if (bytes > small_.size()) large_ = std::make_unique<std::vector<std::byte>>(bytes);
    if (task.argument_bytes == 0) return;
    std::memcpy(storage(), &given(static_cast<const std::byte*>(task.argument), "the argument"),
                task.argument_bytes);
  }

  /// Each copy has an argument of its own, which its body may change.
  c_body(const c_body& other)
      : host_(other.host_),
        device_(other.device_),
        argument_(other.argument_),
        shapes_at_(other.shapes_at_),
        view_count_(other.view_count_),
        large_(other.large_ ? std::make_unique<std::vector<std::byte>>(*other.large_) : nullptr),
        small_(other.small_) {}
  c_body(c_body&&) noexcept = default;

  void add_view(int rank, std::size_t element_bytes, int kind) {
    const shape added{static_cast<std::uint32_t>(element_bytes), static_cast<std::uint8_t>(rank),
                      static_cast<std::uint8_t>(kind)};
    std::memcpy(storage() + shapes_at_ + view_count_++ * sizeof added, &added, sizeof added);
  }

  void run_on_host(const std::byte* packed) { run(host_, packed, nullptr, {}); }
  void run_on_device(const std::byte* packed, stream order) { run(device_, packed, order, {}); }

protected:
  void run(placid_body body, const std::byte* packed, placid_stream order, const placid_box& piece);

  placid_body host_;
  placid_body device_;

private:
  struct shape {
    std::uint32_t element_bytes;
    std::uint8_t rank;
    std::uint8_t kind;
  };

  std::byte* storage() { return large_ ? large_->data() : small_.data(); }

  void* argument_;
  std::size_t shapes_at_;  // the copy of the argument comes first
  std::uint32_t view_count_ = 0;
  std::unique_ptr<std::vector<std::byte>> large_;
  alignas(16) std::array<std::byte, 48> small_;
};

void c_body::run(placid_body body, const std::byte* packed, placid_stream order,
                 const placid_box& piece) {
  std::array<placid_view, usual_accesses> few;
  std::vector<placid_view> many(view_count_ > few.size() ? view_count_ : 0);
  placid_view* views = many.empty() ? few.data() : many.data();
  for (std::size_t i = 0; i < view_count_; ++i) {
    shape next;
    std::memcpy(&next, storage() + shapes_at_ + i * sizeof next, sizeof next);
    views[i].element_bytes = next.element_bytes;
    views[i].element_kind = next.kind;
    packed = read_view(packed, next.rank, views[i]);
  }
  const placid_call call{views, view_count_, shapes_at_ > 0 ? storage() : argument_, order, piece};
  stray_watch strays(call);
  call_back(body, &call);
  strays.verify();
}

/// A separate type, so that a plain task and a few views fit in an operation's own memory.
struct c_body_with_piece : c_body {
  void run_on_host(const std::byte* packed) { run(host_, packed, nullptr, to_c_box(piece, rank)); }
  void run_on_device(const std::byte* packed, stream order) {
    run(device_, packed, order, to_c_box(piece, rank));
  }

  int rank;
  region piece{};
};

void submit(untyped_runtime& rt, const placid_task& task) {
  if (task.host == nullptr && task.device == nullptr)
    throw usage_error("a task needs a host form or a device form");
  if (task.access_count >> 32U != 0) throw usage_error("a task has over 2^32 accesses");
  if (task.access_count > 0) given(task.accesses, "the list of accesses");
  if (task.grid != nullptr && task.place != PLACID_DEFAULT_PLACE)
    throw usage_error("a task has both a place and a grid");
  c_body body(task);
  alignas(access_data) std::array<std::byte, usual_accesses * sizeof(access_data)> room;
  std::pmr::monotonic_buffer_resource memory(room.data(), room.size(),
                                             std::pmr::new_delete_resource());
  std::pmr::vector<access_data> accesses(&memory);
  accesses.reserve(task.access_count);
  call_view call;
  for (const placid_access& each : std::span(task.accesses, task.access_count)) {
    const array_entry* array = each.mode == PLACID_SCRATCH ? nullptr : &arrays()[each.array];
    call.note_region_of(accesses.emplace_back(access_of(each, array)));
    if (array == nullptr) {
      body.add_view(1, 1, PLACID_UNKNOWN_KIND);
    } else if (array->element_bytes > 0) {
      body.add_view(array->rank, array->element_bytes, array->kind);
    }
  }
  const argument list{accesses.data(), accesses.size(), false, nullptr};
  call.arguments = {&list, 1};
  if (task.name != nullptr) call.name = task.name;
  call.priority = task.priority;
  call.is_automatic = task.place == PLACID_AUTO;
  if (task.place != PLACID_DEFAULT_PLACE) call.place = exec_place_of(task.place);
  if (task.grid != nullptr) {
    call.place = grids()[task.grid].grid;
    call.split = &grids()[task.grid].split;
  }
  if (task.box.rank == 0) {
    call.forms = &untyped_forms<c_body>(task.host != nullptr, task.device != nullptr);
    call.body = &body;
    return rt.submit(call);
  }
  c_body_with_piece whole{std::move(body), task.box.rank};
  call.forms = &untyped_forms<c_body_with_piece>(task.host != nullptr, task.device != nullptr);
  call.body = &whole;
  call.range = region_of(task.box);
  call.rank = task.box.rank;
  call.has_parts = true;
  rt.submit(call);
}

auto calling(placid_tasks tasks, void* argument) {
  if (tasks == nullptr) refuse_null("the function");
  return [=] { call_back(tasks, argument); };
}

}  // namespace

extern "C" {

placid_status placid_runtime_create(const char* machine, placid_runtime* made) {
  return making(made, [&] {
    return runtime_entry{untyped_runtime(
        machine != nullptr ? placid::machine::parse(machine) : placid::machine::from_environment(),
        {.on_unreported = &fail_process_for})};
  });
}

placid_status placid_runtime_destroy(placid_runtime runtime) {
  return guarded([&] {
    if (runtime == nullptr) return;
    // Bodies may still submit to it while it finishes.
    const std::vector<std::exception_ptr> unreported = runtime_of(runtime).close();
    handle_table<placid_runtime, runtime_entry>::instance().take(runtime);
    placid_status first = PLACID_OK;
    std::string all;
    for (const std::exception_ptr& each : unreported) {
      const placid_status status = guarded([&] { std::rethrow_exception(each); });
      if (first == PLACID_OK) first = status;
      all += (all.empty() ? "" : "\n") + last_error();
    }
    last_error() = all;
    if (first != PLACID_OK) throw callback_failure(first);
  });
}

placid_status placid_device_count(placid_runtime runtime, int* count) {
  return guarded([&] { given(count, "the count") = runtime_of(runtime).device_count(); });
}

placid_status placid_wait(placid_runtime runtime) {
  return guarded([&] { runtime_of(runtime).wait(); });
}

placid_status placid_wait_tasks_only(placid_runtime runtime) {
  return guarded([&] { runtime_of(runtime).wait(tasks_only); });
}

placid_status placid_set_budget(placid_runtime runtime, placid_place place, size_t bytes) {
  return guarded([&] { runtime_of(runtime).set_budget(data_place_of(place), bytes); });
}

placid_status placid_trim(placid_runtime runtime) {
  return guarded([&] { runtime_of(runtime).trim(); });
}

placid_status placid_bytes_copied(placid_runtime runtime, size_t* bytes) {
  return guarded([&] { given(bytes, "the count") = runtime_of(runtime).stats().bytes_copied(); });
}

placid_status placid_peak_bytes(placid_runtime runtime, placid_place place, size_t* bytes) {
  return guarded([&] {
    given(bytes, "the count") = runtime_of(runtime).stats().peak_bytes(data_place_of(place));
  });
}

placid_status placid_submit(placid_runtime runtime, const placid_task* task) {
  return guarded([&] { submit(runtime_of(runtime), given(task, "the task")); });
}

int64_t placid_checked_step(const placid_view* view, int dimension, int64_t index) {
  const placid_box& cells = view->bounds;
  if (cells.lo[dimension] <= index && index < cells.hi[dimension])
    return (index - cells.lo[dimension]) * view->stride[dimension];
  stray_watch::note(*view, dimension, index);
  return 0;
}

placid_status placid_complete_later(placid_completion* made) {
  return making(made, [] { return completion_entry{complete_later()}; });
}

placid_status placid_completion_finish(placid_completion completion, const char* failure) {
  return guarded([&] {
    auto [end] = handle_table<placid_completion, completion_entry>::instance().take(completion);
    failure == nullptr ? end.finish()
                       : end.fail(std::make_exception_ptr(std::runtime_error(failure)));
  });
}

placid_status placid_run_on(placid_runtime runtime, placid_stream stream, placid_tasks tasks,
                            void* argument) {
  return guarded([&] { runtime_of(runtime).run_on(stream, calling(tasks, argument)); });
}

placid_status placid_record(placid_runtime runtime, placid_tasks tasks, void* argument,
                            placid_recording* made) {
  return making(
      made, [&] { return recording_entry{runtime_of(runtime).record(calling(tasks, argument))}; });
}

placid_status placid_repeat_while(placid_runtime runtime, placid_array flag, int64_t max_rounds,
                                  placid_tasks tasks, void* argument, int64_t* rounds) {
  return guarded([&] {
    const array_entry& scalar = data_of(flag, "test");
    if (scalar.rank != 0 || scalar.element_bytes > sizeof(std::uint64_t))
      throw usage_error(concat("the flag ", scalar.name(), " is no scalar of at most 8 bytes"));
    const index_t ran =
        runtime_of(runtime).repeat(loop_flag::of({scalar.array(), access_mode::read},
                                                 scalar.element_bytes, scalar.kind == PLACID_REAL),
                                   max_rounds, calling(tasks, argument));
    if (rounds != nullptr) *rounds = ran;
  });
}

placid_status placid_replay(placid_recording recording, int64_t times) {
  return guarded([&] {
    handle_table<placid_recording, recording_entry>::instance()[recording].tasks.replay(times);
  });
}

placid_status placid_recording_destroy(placid_recording recording) {
  return destroying<recording_entry>(recording);
}

placid_status placid_fence(placid_runtime runtime, placid_stream stream) {
  return guarded([&] { runtime_of(runtime).fence(stream); });
}

placid_status placid_release_captured(placid_runtime runtime, placid_stream last) {
  return guarded([&] { runtime_of(runtime).release_captured(last); });
}

}  // extern "C"

}  // namespace placid::detail::c
