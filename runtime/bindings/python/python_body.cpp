// Calls a body with the GIL, and checks what it leaves behind.
#include "bindings/python/python_body.hpp"

#include <bit>

#include "bindings/python/body_views.hpp"
#include "bindings/python/boxes.hpp"

namespace placid::binding {

struct body_argument {
  view_type type{};    // of an access,
  nb::object plain{};  // or else this
};

struct body_function {
  nb::object callable;
  int piece_rank = 0;  // 0 unless it takes its piece
};

/// All that needs the GIL to be dropped.
struct python_parts {
  body_function device;
  body_function host;
  std::vector<body_argument> arguments;
};

namespace {

body_function function_from(nb::object callable, std::size_t arguments, int rank) {
  if (rank == 0 || !callable.is_valid()) return {std::move(callable)};
  static const nb::handle takes_piece = helper("_bodies", "takes_piece").release();
  const int piece_rank = nb::cast<bool>(takes_piece(callable, arguments)) ? rank : 0;
  return {std::move(callable), piece_rank};
}

/// It is quicker than a list that then becomes a tuple.
struct tuple_builder {
  explicit tuple_builder(std::size_t size)
      : items(nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(size)))) {
    if (!items.is_valid()) throw nb::python_error();
  }
  void add(nb::handle item) { PyTuple_SetItem(items.ptr(), added++, item.inc_ref().ptr()); }

  nb::tuple items;
  Py_ssize_t added = 0;
};

/// A body for a GPU first gets the stream, the GPU, and for each further argument whether it may be
/// written, or None if it is no array.
void add_for_gpu(tuple_builder& all, const python_parts& parts, CUstream_st* order, int gpu) {
  nb::list writable;
  if (parts.device.piece_rank > 0) writable.append(nb::none());
  for (const auto& [type, plain] : parts.arguments)
    writable.append(plain.is_valid() ? nb::none() : nb::cast(type.is_writable));
  all.add(nb::int_(std::bit_cast<std::uintptr_t>(order)));
  all.add(nb::int_(gpu));
  all.add(writable);
}

void add_own_arguments(tuple_builder& all, const python_parts& parts, const std::byte* views,
                       body_views& lent, int gpu) {
  for (const auto& [type, plain] : parts.arguments) {
    placid_view cells{};
    if (!plain.is_valid()) views = detail::read_view(views, type.rank, cells);
    all.add(plain.is_valid() ? nb::handle(plain) : lent.add(cells, type, gpu));
  }
}

nb::object call(const body_function& function, const nb::tuple& arguments) {
  nb::object result = nb::steal(PyObject_CallObject(function.callable.ptr(), arguments.ptr()));
  if (!result.is_valid()) throw nb::python_error();
  if (result.is_none() || !nb::cast<bool>(helper("_bodies", "has_not_run")(result))) return result;
  result.attr("close")();
  throw usage_error("its body is a coroutine or a generator, so calling it ran nothing");
}

}  // namespace

struct python_body::shared_state : immovable {
  shared_state(const runtime_object& owner, bool has_device_function)
      : is_cancelled(owner.is_cancelled), hazard(has_device_function ? &gil_hazards : nullptr) {}
  ~shared_state() {
    if (!parts.device.callable.is_valid() && !parts.host.callable.is_valid()) return;
    if (const locked gil; gil) {
      parts = {};
    } else {
      // The interpreter is exiting, so they are left to it.
      parts.device.callable.release();
      parts.host.callable.release();
      for (body_argument& each : parts.arguments) each.plain.release();
    }
  }

  python_parts parts;  // empty if there is only a raw launch
  std::unique_ptr<raw_launch> launch;
  std::shared_ptr<std::atomic<bool>> is_cancelled;
  std::vector<int> gpus;
  counted hazard;
  counted alive{&live_bodies};
};

python_body::python_body(const runtime_object& owner, forms_object forms, const nb::args& arguments,
                         int rank)
    : state_(std::make_shared<shared_state>(
          owner, forms.device.is_valid() || (owner.gpus.empty() && owner.rt->device_count() > 0))) {
  if (forms.is_raw)
    state_->launch =
        std::make_unique<raw_launch>(std::exchange(forms.device, {}), owner, arguments);
  if (forms.device.is_valid()) state_->gpus = owner.gpus;
  if (!forms.device.is_valid() && !forms.host.is_valid()) return;
  python_parts& parts = state_->parts;
  parts.arguments.reserve(arguments.size());
  for (const nb::handle each : arguments) {
    const auto* access = object_as<access_object>(each);
    if (access == nullptr) {
      static const nb::handle require_plain = helper("_bodies", "require_plain").release();
      require_plain(each);
      parts.arguments.push_back({.plain = nb::borrow(each)});
    } else if (!access->type.is_token()) {
      parts.arguments.push_back({access->type});
    }
  }
  parts.device = function_from(std::move(forms.device), parts.arguments.size(), rank);
  parts.host = function_from(std::move(forms.host), parts.arguments.size(), rank);
  kept_functions::note(state_, parts.device.callable);
  kept_functions::note(state_, parts.host.callable);
}

void python_body::run_on_host(const std::byte* views) {
  run(views, nullptr, -1);
}

void python_body::run_on_device(const std::byte* views, stream order) {
  if (state_->launch) return state_->launch->run(views, order);
  CUstream_st* handle = order;  // which throws on a simulated device
  run(views, handle, state_->gpus[device_ordinal(order.place())]);
}

void python_body::run(const std::byte* views, CUstream_st* order, int gpu) {
  const locked gil;
  if (!gil || *state_->is_cancelled) throw std::runtime_error("it was cancelled");
  const std::shared_ptr<shared_state> state = std::move(state_);  // dropped with this same hold
  const python_parts& parts = state->parts;
  const body_function& function = gpu >= 0 ? parts.device : parts.host;
  body_views lent(parts.arguments.size());
  const auto arguments = [&] {
    tuple_builder all((gpu >= 0 ? 3 : 0) + (function.piece_rank > 0 ? 1 : 0) +
                      parts.arguments.size());
    if (gpu >= 0) add_for_gpu(all, parts, order, gpu);
    if (function.piece_rank > 0) all.add(box_of(piece, function.piece_rank));
    add_own_arguments(all, parts, views, lent, gpu);
    return std::move(all.items);
  };
  std::exception_ptr failure;
  try {
    nb::object result = call(function, arguments());
    lent.drop_result(std::move(result));
  } catch (const nb::python_error& raised) {
    failure = std::make_exception_ptr(body_failure(raised));
    if (raised.matches(PyExc_KeyboardInterrupt))
      PyErr_SetInterrupt();  // it was meant for the program
  } catch (const usage_error&) {
    failure = std::current_exception();
  }
  const bool has_let_go = lent.take_back();
  if (failure) std::rethrow_exception(failure);
  if (!has_let_go) {
    throw usage_error(
        "its body kept a view of an array, whose memory is the task's only until the body "
        "returns; keep a copy instead");
  }
}

}  // namespace placid::binding
