// The loops that finish a reduction or an accumulation, and the slots of a loop that reduces.
#pragma once

#include <atomic>
#include <cstring>
#include <placid/access.hpp>
#include <placid/detail/loop_forms.hpp>
#include <span>
#include <tuple>
#include <utility>

namespace placid::detail {

/// Combines a place's private contributions into the array. The two views are of one shape, unless
/// there are `rows`. Then the contributions are packed, and those tell where each row belongs.
template <class T, class Dimensions>
struct merge;

template <class T, std::size_t... D>
struct merge<T, std::index_sequence<D...>> {
  static constexpr int rank = sizeof...(D);
  std::size_t listed_dimension;

  PLACID_FUNCTION void operator()(index_for<D>... at, view<const T, rank> from, view<T, rank> to,
                                  view<const index_t> rows) const {
    const auto in_array = [&](std::size_t d, index_t i, index_t first) {
      return rows.data() != nullptr && d == listed_dimension ? first + rows.data()[i - first] : i;
    };
    T& cell = to(in_array(D, at, to.bounds().lo[D])...);
    const T& added = from((at - to.bounds().lo[D] + from.bounds().lo[D])...);
    cell = apply_operator(view_tuning::operator_of(to), cell, added);
  }
};

/// Sets each T of `into` to combine(low, high), and may overwrite either. None need be aligned.
template <class T, class Operator>
void combine_bytes(Operator combine, const std::byte* low, const std::byte* high,
                   std::span<std::byte> into) {
  for (std::size_t at = 0; at < into.size(); at += sizeof(T)) {
    const T value = combine(element_at<T>(low + at), element_at<T>(high + at));
    std::memcpy(&into[at], static_cast<const void*>(&value), sizeof(T));
  }
}

template <class Access>
const void* identity_of(const access_data& access) {
  return &static_cast<const Access&>(access).identity;
}

template <class Access>
std::shared_ptr<access_data> clone_access(const access_data& access) {
  return std::make_shared<Access>(static_cast<const Access&>(access));
}

/// Loop forms whose make_part() starts from the access. Null for an access that needs none.
template <bool ForGpus, class Argument>
const combiner* combiner_for(const Argument& /*argument*/) {
  return nullptr;
}

template <bool ForGpus, class T, class Operator>
const combiner* combiner_for(const reduction<T, Operator>& /*access*/) {
  using slot = reduction_slot<T, Operator>;
  using body = reducing<fold<T, Operator>, std::index_sequence<0>,
                        numbered<0, view_slot<view<const T>>>, numbered<1, slot>>;
  static const combiner made = [] {
    combiner folding{forms_of_loop<ForGpus, 1, body>(view_types<view<const T>, view<T>>{})};
    folding.forms.make_part = [](void* to, const void* from, const loop_part& part) {
      const auto& access =
          static_cast<const reduction<T, Operator>&>(*static_cast<const access_data*>(from));
      new (to)
          stored_loop<1, body>{to_box<1>(part.range),
                               false,
                               1,
                               {{}, {slot{access.combine, access.identity}}, {access.combine}}};
    };
    folding.identity = &identity_of<reduction<T, Operator>>;
    folding.clone = &clone_access<reduction<T, Operator>>;
    if constexpr (std::is_trivially_copyable_v<Operator> ||
                  (has_host_copy<Operator> && sizeof(Operator) == sizeof(void*))) {
      folding.operator_of = [](const access_data& access) {
        return captures_of(static_cast<const reduction<T, Operator>&>(access).combine);
      };
    }
    folding.combine = [](const access_data& access, const std::byte* low, const std::byte* high,
                         std::span<std::byte> into) {
      combine_bytes<T>(static_cast<const reduction<T, Operator>&>(access).combine, low, high, into);
    };
    return folding;
  }();
  return &made;
}

template <bool ForGpus, class T, int N>
const combiner* combiner_for(const accumulation<T, N>& /*access*/) {
  constexpr int rank = stored_rank<N>;
  using body = merge<T, std::make_index_sequence<rank>>;
  static const combiner made = [] {
    combiner merging{forms_of_loop<ForGpus, rank, body>(
        view_types<view<const T, rank>, view<T, rank>, view<const index_t>>{})};
    merging.forms.make_part = [](void* to, const void* /*from*/, const loop_part& part) {
      new (to) stored_loop<rank, body>{
          to_box<rank>(part.range), false, 1, {static_cast<std::size_t>(part.listed_dimension)}};
    };
    merging.identity = &identity_of<accumulation<T, N>>;
    merging.clone = &clone_access<accumulation<T, N>>;
    merging.operator_of = [](const access_data& /*access*/) {
      return std::span<const std::byte>();
    };
    merging.combine = [](const access_data& access, const std::byte* low, const std::byte* high,
                         std::span<std::byte> into) {
      const operator_code code = access.combines;
      combine_bytes<T>([code](T a, T b) { return apply_operator(code, a, b); }, low, high, into);
    };
    return merging;
  }();
  return &made;
}

template <class Argument>
auto slots_for(const Argument& /*argument*/) {
  return []<class... Views>(view_types<Views...>) {
    return std::tuple<view_slot<Views>...>{};
  }(typename views_for<Argument>::type{});
}

template <class T, class Operator>
auto slots_for(const reduction<T, Operator>& access) {
  return std::tuple(reduction_slot<T, Operator>{access.combine, access.identity});
}

}  // namespace placid::detail
