// Makes a body's arrays, and tells from their reference counts whether it has kept them.
#include "bindings/python/body_views.hpp"

#include <bit>

#include "base/arithmetic.hpp"

namespace placid::binding {

namespace {

/// Making a NumPy array from an address takes much longer than a view of one, and a program mostly
/// sees the same cells again. An array leaves the cache while a body has a view of it.
struct cached_array {
  placid_view cells;
  view_type type;
  nb::object array;

  static cached_array& slot_for(const placid_view& cells, const view_type& type) {
    // It is never destroyed: the interpreter ends first.
    static auto* const all = new std::array<cached_array, 256>{};
    const std::uintptr_t key =
        std::bit_cast<std::uintptr_t>(cells.data) + (type.is_writable ? 1 : 0);
    return (*all)[detail::scrambled(key) >> 56U];
  }

  [[nodiscard]] bool shows(const placid_view& wanted, const view_type& as) const {
    const auto same = [](const auto& a, const auto& b) { return std::ranges::equal(a, b); };
    return array.is_valid() && cells.data == wanted.data && type == as &&
           same(cells.bounds.lo, wanted.bounds.lo) && same(cells.bounds.hi, wanted.bounds.hi) &&
           same(cells.stride, wanted.stride);
  }
};

}  // namespace

nb::handle body_views::add(const placid_view& cells, const view_type& type, int gpu) {
  lent& made = views_.emplace_back(lent{cells, type, gpu < 0, {}, {}});
  if (gpu >= 0) {
    made.root = nb::list();  // any new object will do
    return made.shown = show(cells, type, gpu, made.root);
  }
  cached_array& slot = cached_array::slot_for(cells, type);
  made.root = slot.shows(cells, type) ? std::move(slot.array) : show(cells, type, -1, {});
  static const nb::handle view = nb::object(made.root.type().attr("view")).release();
  return made.shown = view(made.root);
}

Py_ssize_t body_views::references() const {
  Py_ssize_t count = 0;
  for (const lent& each : views_)
    count += Py_REFCNT(each.root.ptr()) + (each.is_on_host ? Py_REFCNT(each.shown.ptr()) : 0);
  return count;
}

void body_views::drop_result(nb::object result) {
  // What anything else refers to is not lost, and neither is a view of the body's own arrays.
  if (result.is_none() || Py_REFCNT(result.ptr()) > 1) return;
  nb::list written;
  for (lent& each : views_) {
    // It shares one reference to the root with all that DLPack has made of it.
    if (!each.is_on_host) each.shown.reset();
    nb::list shape;
    for (int d = 0; d < each.type.rank; ++d)
      shape.append(each.cells.bounds.hi[d] - each.cells.bounds.lo[d]);
    if (each.type.is_writable) written.append(shape);
  }
  const bool is_meant = nb::cast<bool>(helper("_bodies", "is_meant_as_output")(result, written));
  const Py_ssize_t before = references();
  result.reset();
  if (!is_meant || references() != before) return;
  throw usage_error(
      "its body returned a result, which goes nowhere; store it in the array of a write() or rw(), "
      "as in out[...] = result");
}

bool body_views::take_back() {
  bool is_safe = true;
  for (lent& each : views_) {
    if (each.is_on_host && Py_REFCNT(each.shown.ptr()) > 1)
      is_safe &= nb::cast<bool>(helper("_bodies", "give_own_memory")(each.shown));
    each.shown.reset();
  }
  const auto is_kept = [](const lent& each) { return Py_REFCNT(each.root.ptr()) > 1; };
  // Garbage that has yet to be collected does not count.
  if (std::ranges::any_of(views_, is_kept)) nb::module_::import_("gc").attr("collect")();
  if (!is_safe || std::ranges::any_of(views_, is_kept)) return false;
  for (lent& each : views_) {
    if (each.is_on_host)
      cached_array::slot_for(each.cells, each.type) = {each.cells, each.type, std::move(each.root)};
  }
  return true;
}

}  // namespace placid::binding
