// The loops that finish a reduction or an accumulation, and the slots of a loop that reduces.
#pragma once

#include <atomic>
#include <cstring>
#include <placid/access.hpp>
#include <placid/detail/loop_forms.hpp>
#include <tuple>
#include <utility>

namespace placid::detail {

/// Combines a place's private contributions into the array. The two views are of one shape.
template <class T, class Dimensions>
struct merge;

template <class T, std::size_t... D>
struct merge<T, std::index_sequence<D...>> {
  static constexpr int rank = sizeof...(D);

  PLACID_FUNCTION void operator()(index_for<D>... at, view<const T, rank> from,
                                  view<T, rank> to) const {
    const T& added = from((at - to.bounds().lo[D] + from.bounds().lo[D])...);
    to(at...) = apply_operator(view_tuning::operator_of(to), to(at...), added);
  }
};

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
    folding.clone = &clone_access<reduction<T, Operator>>;
    return folding;
  }();
  return &made;
}

template <bool ForGpus, class T, int N>
const combiner* combiner_for(const accumulation<T, N>& /*access*/) {
  constexpr int rank = stored_rank<N>;
  using body = merge<T, std::make_index_sequence<rank>>;
  static const combiner made = [] {
    combiner merging{
        forms_of_loop<ForGpus, rank, body>(view_types<view<const T, rank>, view<T, rank>>{})};
    merging.forms.make_part = [](void* to, const void* /*from*/, const loop_part& part) {
      new (to) stored_loop<rank, body>{to_box<rank>(part.range), false, 1, {}};
    };
    merging.identity = [](const access_data& access) -> const void* {
      return &static_cast<const accumulation<T, N>&>(access).identity;
    };
    merging.clone = &clone_access<accumulation<T, N>>;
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
