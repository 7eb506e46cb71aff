// parallel_for and single: finds the code that suits a call's types, and submits it.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "api/runtime_core.hpp"
#include "arrays/array_handle.hpp"
#include "base/text.hpp"
#include "bindings/python/boxes.hpp"
#include "bindings/python/calls.hpp"
#include "engine/engine.hpp"

namespace placid::binding {

using namespace nb::literals;
using detail::concat;

namespace {

/// All that a loop's code depends on, beside its kernel. placid/_signature.py reads these bytes.
class loop_signature {
public:
  enum class role : std::uint8_t { number, read, written, accumulated, reduced };

  void add(const number& value) { append(role::number, value.dtype, 0, -1, {}); }

  void add(const access_object& given) {
    const role use = given.reduces              ? role::reduced
                     : given.access.accumulates ? role::accumulated
                     : given.type.is_writable   ? role::written
                                                : role::read;
    append(use, given.type.dtype, given.type.rank, given.array.unit_dimension,
           given.access.combines);
    if (given.type.rank < 2) return;
    // Scattered stores cost more than scattered loads.
    const int weight = given.type.is_writable ? 2 : 1;
    votes_for_reversal_ += given.access.array->lengths.slowest() > 0 ? weight : -weight;
  }

  /// `indices` is the number that the kernel takes.
  nb::bytes finish(const runtime_object& owner, const detail::call_view& call, int indices) {
    const detail::engine& core = detail::runtime_core::of(*owner.rt);
    const exec_place& place = call.place;
    const bool may_use_host =
        owner.gpus.empty() || call.is_automatic || place.is_host() ||
        (place.is_grid() && std::ranges::any_of(place.as_grid().places(), &exec_place::is_host));
    const bool may_use_gpus = !owner.gpus.empty() && !place.is_host();
    const bool is_checked = core.machine.simulation().checks_indices(core.observed.check);
    for (const int each :
         {indices, int{is_scattered(call)}, int{votes_for_reversal_ > 0}, int{may_use_host},
          int{may_use_host && is_checked}, int{may_use_gpus},
          int{may_use_gpus && core.machine.gpu_driver()->info().starts_kernels_early},
          int{may_use_gpus && !is_small_loop(call.range) && !may_alias(call.arguments)}})
      bytes_.push_back(static_cast<char>(each));
    return nb::bytes(bytes_.data(), bytes_.size());
  }

private:
  void append(role use, nb::dlpack::dtype dtype, int rank, int unit, detail::operator_code code) {
    for (const int each : {static_cast<int>(use), int{dtype.code}, dtype.bits / 8, rank, unit + 1,
                           static_cast<int>(code)})
      bytes_.push_back(static_cast<char>(each));
  }

  std::string bytes_;
  int votes_for_reversal_ = 0;
};

struct call_in_making {
  stored_call head;
  std::array<index_t, compiled_loop::most_words> words;
};

/// Writes the call's plain numbers and its arrays' shapes into `words`, and returns how many.
std::size_t add_arguments(const nb::args& arguments, python_call& call, loop_signature& signature,
                          std::span<index_t> words) {
  constexpr std::size_t most_arguments = 64;
  if (arguments.size() > most_arguments)
    throw usage_error(concat("a kernel takes at most ", most_arguments, " arguments"));
  std::size_t count = 0;
  for (const nb::handle each : arguments) {
    const auto* access = object_as<access_object>(each);
    if (access == nullptr) {
      const number value = number::from(each);
      signature.add(value);
      words[count++] = value.words[0];
      if (value.dtype.bits > 64) words[count++] = value.words[1];
      continue;
    }
    call.add(*access);
    if (access->type.is_token()) continue;
    signature.add(*access);
    // A view of all of it has the shape itself, even if a replay finds the array resized.
    const detail::region bounds = access->array.bounds();
    for (int d = 0; d < access->type.rank; ++d)
      words[count++] = access->access.whole ? -1 : extent(bounds, d);
  }
  return count;
}

const compiled_loop& code_for(nb::handle owner, nb::handle kernel, const nb::bytes& signature) {
  static const nb::handle find = nb::str("_code_for").release();
  return nb::cast<const compiled_loop&>(kernel.attr(find)(signature, owner));
}

/// With a null box it is single().
void submit_loop(nb::handle owner, nb::handle kernel, const nb::args& arguments, nb::handle box,
                 nb::handle place, nb::handle split, std::string_view name, int priority) {
  const running_python scope;
  static const nb::handle kernel_type = helper("_kernels", "Kernel").release();
  static const nb::handle name_attribute = nb::str("_task_name").release();
  if (!kernel.type().is(kernel_type)) {
    throw usage_error(concat("a loop takes a function under @placid.kernel first, not ",
                             nb::inst_name(kernel).c_str()));
  }
  if (box.is_valid() && box.is_none()) box_from(box);  // which refuses it
  auto& self = nb::cast<runtime_object&>(owner);
  const nb::object own_name = kernel.attr(name_attribute);
  python_call call(place, box.is_valid() ? box : nb::none(), split,
                   name.empty() ? nb::cast<std::string_view>(own_name) : name, priority,
                   arguments.size());
  const int indices = call.view.rank;
  call.view.kind = detail::call_kind::loop;
  call.view.rank = std::max(indices, 1);
  loop_signature signature;
  call_in_making body;  // NOLINT(cppcoreguidelines-pro-type-member-init): most is never read
  const std::size_t count = add_arguments(arguments, call, signature, body.words);
  const compiled_loop& loop = code_for(owner, kernel, signature.finish(self, call.view, indices));
  body.head = {&loop, call.view.range};
  std::fill(&body.words[count],
            &body.words[(loop.forms.bytes - sizeof body.head) / sizeof(index_t)], 0);
  call.set_combiners(loop.combiners);
  call.view.forms = &loop.forms;
  call.view.body = &body;
  const unlocked outside(false);
  self.rt->submit(call.view);
}

std::uintptr_t load_kernel(const runtime_object& self, const std::string& ptx) {
  detail::driver& gpu = *detail::runtime_core::of(*self.rt).machine.gpu_driver();
  void* handle = nullptr;
  const unlocked outside;
  gpu.check(gpu.load_kernel(ptx, &handle), "load a compiled kernel");
  return std::bit_cast<std::uintptr_t>(handle);
}

void define_compiled_code(nb::module_& module) {
  const nb::class_<compiled_loop> loops(module, "_Loop");
  const nb::class_<compiled_combiner> combiners(module, "_Combiner");
  module.def(
      "_make_loop",
      [](std::uintptr_t host, std::uintptr_t device, bool starts_early, int rank, bool is_reversed,
         bool is_unrolled, bool is_checked, bool reduces, std::size_t own_words,
         std::size_t mapped_dimensions, std::size_t view_words,
         std::vector<const compiled_combiner*> finishers) {
        auto* made = new compiled_loop({std::bit_cast<host_function>(host),
                                        {std::bit_cast<void*>(device), starts_early},
                                        rank,
                                        is_reversed,
                                        is_unrolled,
                                        is_checked,
                                        reduces,
                                        own_words,
                                        mapped_dimensions,
                                        view_words});
        made->combiners = std::move(finishers);
        return made;
      },
      nb::rv_policy::reference, "host"_a, "device"_a, "starts_early"_a, "rank"_a, "is_reversed"_a,
      "is_unrolled"_a, "is_checked"_a, "reduces"_a, "own_words"_a, "mapped_dimensions"_a,
      "view_words"_a, "combiners"_a);
  module.def(
      "_make_combiner",
      [](const compiled_loop& loop, nb::handle identity) {
        const number value = number::from(identity);
        return new compiled_combiner(loop, value.dtype, std::as_bytes(std::span(value.words)));
      },
      nb::rv_policy::reference);
  module.attr("_MOST_WORDS") = compiled_loop::most_words;
  module.attr("_IS_STRAY") = std::bit_cast<std::uintptr_t>(&is_stray);
  module.attr("_NAME_ITERATION") = std::bit_cast<std::uintptr_t>(&name_iteration);
}

}  // namespace

void define_loops(nb::module_& module, runtime_class& runtimes) {
  define_compiled_code(module);
  runtimes.def("_load_kernel", &load_kernel)
      .def("parallel_for", &submit_loop, "kernel"_a, "arguments"_a, "box"_a.none(),
           "place"_a = nb::none(), "partitioner"_a = nb::none(), "name"_a = "", "priority"_a = 0,
           "Runs the kernel for each cell of the box, with its indices and then the arguments. No "
           "iteration may read what another writes.")
      .def(
          "single",
          [](nb::handle owner, nb::handle kernel, const nb::args& arguments, nb::handle place,
             std::string_view name, int priority) {
            submit_loop(owner, kernel, arguments, {}, place, nb::none(), name, priority);
          },
          "kernel"_a, "arguments"_a, "place"_a = nb::none(), "name"_a = "", "priority"_a = 0,
          "Runs the kernel once, with no indices.");
}

}  // namespace placid::binding
