// Runs compiled code: on the host box by box, and on a GPU with the tiles of C++'s own kernels.
#include "bindings/python/compiled_loop.hpp"

#include <bit>
#include <cstring>

#include "bindings/python/interpreter.hpp"
#include "geometry/region.hpp"

namespace placid::binding {

namespace {

using detail::region;

constexpr std::size_t axis_words = sizeof(detail::index_map::axis) / sizeof(index_t);

// The generated code finds these by the numbers of their words.
static_assert(axis_words == 5 && sizeof(region) == 8 * sizeof(index_t));
static_assert(offsetof(detail::loop_tile, x_origin) == 64 &&
              offsetof(detail::loop_tile, z_blocks) == 76 && sizeof(detail::loop_tile) == 88);
static_assert(offsetof(detail::reduction_tile, rounds) == 112 &&
              sizeof(detail::reduction_tile) == 128);

/// No exception can pass through compiled code.
thread_local std::exception_ptr stray;

const stored_call& call_in(const void* body) {
  return *static_cast<const stored_call*>(body);
}

/// At least one, since a kernel's argument cannot be empty.
std::size_t words_of(const loop_code& code) {
  return std::max<std::size_t>(code.own_words + code.mapped_dimensions * axis_words, 1);
}

stored_call& copy_call(void* to, const void* from) {
  std::memcpy(to, from, call_in(from).loop->forms.bytes);
  return *static_cast<stored_call*>(to);
}

void copy_for_part(void* to, const void* from, const detail::loop_part& part) {
  stored_call& made = copy_call(to, from);
  const loop_code& code = made.loop->code;
  made.range = part.range;
  made.shares = part.shares;
  std::memcpy(made.words() + code.own_words, part.map.axes,
              code.mapped_dimensions * sizeof part.map.axes[0]);
}

/// The largest box of at most `most` iterations that begins with that one.
region box_at(const stored_call& call, index_t iteration, index_t most) {
  const loop_code& code = call.loop->code;
  region found = call.range;
  index_t each = 1;  // iterations for one index along the dimension at hand
  bool is_growing = true;
  for (int speed = 0; speed < code.rank; ++speed) {
    const int d = code.is_reversed ? speed : code.rank - 1 - speed;
    const index_t length = extent(call.range, d);
    const index_t skipped = iteration % length;
    const index_t count = is_growing ? std::min(length - skipped, most / each) : 1;
    found.lo[d] += skipped;
    found.hi[d] = found.lo[d] + count;
    is_growing &= count == length;
    each *= length;
    iteration /= length;
  }
  return found;
}

void run_box(const stored_call& call, const std::byte* views, const region& box, index_t share,
             bool is_first) {
  constexpr int returned_none = -2;
  void* result = nullptr;
  const raised_exception* raised = nullptr;
  const int status = call.loop->code.host(static_cast<void*>(&result), &raised, call.words(), views,
                                          &box, share, is_first ? 1 : 0);
  if (status == 0 || status == returned_none) return;
  if (stray) std::rethrow_exception(std::exchange(stray, {}));
  throw kernel_failure(raised != nullptr ? std::string_view(raised->pickled, raised->bytes) : "");
}

void run_stretch(const stored_call& call, const std::byte* views, index_t begin, index_t end,
                 index_t share) {
  const loop_code& code = call.loop->code;
  if (begin == end) return run_box(call, views, {{}, {}}, share, true);
  for (index_t next = begin; next < end;) {
    const bool is_watched =
        code.is_checked && begin_watched_iteration(call.range, code.rank, code.is_reversed, next);
    const region box = box_at(call, next, is_watched ? 1 : end - next);
    run_box(call, views, box, share, next == begin);
    next += volume(box);
  }
}

template <class... Indices>
index_t note_if_stray(detail::index_record& record, detail::use_kind use, Indices... at) try {
  if (detail::strays(record, use, at...)) detail::throw_stray(record, at...);
  return 0;
} catch (...) {
  stray = std::current_exception();
  return 1;
}

}  // namespace

compiled_loop::compiled_loop(const loop_code& made)
    : code(made),
      forms(detail::storage_forms<stored_call>()),
      argument_sizes_{code.reduces ? sizeof(detail::reduction_tile) : sizeof(detail::loop_tile),
                      words_of(code) * sizeof(index_t),
                      std::max<std::size_t>(code.view_words, 1) * sizeof(index_t)} {
  forms.bytes += argument_sizes_[1];
  forms.move = [](void* to, void* from) { copy_call(to, from); };
  forms.make_part = &copy_for_part;
  forms.host = code.host != nullptr ? &run_on_host : nullptr;
  forms.device = code.device.handle != nullptr ? &run_on_device : nullptr;
  forms.portable = code.host != nullptr;
  forms.iteration_cost = &iteration_cost_;
  forms.replay = detail::replay_form::launches;
  forms.checks = detail::index_checking::in_host_code;
  forms.has_plain_body = !code.reduces;
  forms.captures = [](const void* body) {
    return std::as_bytes(std::span(call_in(body).words(), call_in(body).loop->code.own_words));
  };
}

/// For a loop that reduces, `begin` and `end` count shares.
void compiled_loop::run_on_host(void* body, const std::byte* views, index_t begin, index_t end) {
  const stored_call& call = call_in(body);
  if (!call.loop->code.reduces) return run_stretch(call, views, begin, end, 0);
  const auto start_of = [&](index_t share) {
    return detail::start_of_share(share, call.shares, volume(call.range));
  };
  for (index_t share = begin; share < end; ++share)
    run_stretch(call, views, start_of(share), start_of(share + 1), share);
}

void compiled_loop::run_on_device(void* body, const std::byte* views, stream order) {
  using form = detail::loop_kernel::form;
  auto& call = *static_cast<stored_call*>(body);
  const loop_code& code = call.loop->code;
  void* const packed = code.view_words > 0 ? const_cast<std::byte*>(views) : body;
  std::array<void*, 3> arguments{nullptr, call.words(), packed};
  const detail::loop_kernel kernel{code.device,
                                   code.rank,
                                   code.is_unrolled ? form::unrolled : form::plain,
                                   code.is_reversed,
                                   arguments,
                                   call.loop->argument_sizes_,
                                   1,
                                   0};
  code.reduces ? launch_reduction(order, kernel, call.range, call.shares)
               : launch_loop(order, kernel, call.range);
}

index_t is_stray(index_t tail, index_t use, index_t rank, index_t i, index_t j, index_t k,
                 index_t l) {
  const auto view = std::bit_cast<detail::view_tail>(tail);
  if (view.checked_by == detail::checker::nobody) return 0;
  detail::index_record& record = *view.record();
  const auto kind = static_cast<detail::use_kind>(use);
  if (rank == 0) return note_if_stray(record, kind);
  if (rank == 1) return note_if_stray(record, kind, i);
  if (rank == 2) return note_if_stray(record, kind, i, j);
  return rank == 3 ? note_if_stray(record, kind, i, j, k) : note_if_stray(record, kind, i, j, k, l);
}

void name_iteration(index_t rank, index_t i, index_t j, index_t k, index_t l) {
  const detail::indices at{i, j, k, l};
  detail::name_watched_iteration(std::span(at).first(rank));
}

}  // namespace placid::binding
