// Collects the arguments of runtime::copy for a list of copies.
#pragma once

#include <placid/copy_list.hpp>
#include <placid/detail/arguments.hpp>
#include <span>
#include <type_traits>
#include <vector>

namespace placid {
class runtime;
}

namespace placid::detail {

/// `options` has only what the caller gave before the list. The accesses are to whole arrays.
void submit_copies(runtime& owner, const call_view& options,
                   const std::shared_ptr<const copy_table>& table, std::span<access_data> sources,
                   std::span<access_data> targets, std::size_t element_bytes);

template <class Argument>
inline constexpr bool is_copy_list = false;

template <int N>
inline constexpr bool is_copy_list<copy_list<N>> = true;

template <int N, class From, class T>
void copy_listed(runtime& owner, call_builder<1>& call, const copy_list<N>& copies,
                 const std::vector<logical_data<From, N>>& from,
                 const std::vector<logical_data<T, N>>& to) {
  static_assert(std::is_same_v<const From, const T>, "both sides of a copy have one type");
  std::vector<access_data> all;
  all.reserve(from.size() + to.size());
  for (const logical_data<From, N>& each : from) all.push_back(each.read());
  for (const logical_data<T, N>& each : to) all.push_back(each.overwrite());
  submit_copies(owner, call.so_far(), copies.table(), std::span(all).first(from.size()),
                std::span(all).last(to.size()), sizeof(T));
}

template <int N, class T>
void copy_listed(runtime& owner, call_builder<1>& call, const copy_list<N>& copies,
                 const std::vector<logical_data<T, N>>& arrays) {
  copy_listed(owner, call, copies, arrays, arrays);
}

template <class Option, class... Rest>
  requires(!is_copy_list<Option>)
void copy_listed(runtime& owner, call_builder<1>& call, const Option& option, const Rest&... rest) {
  static_assert(
      std::is_base_of_v<exec_place, Option> || std::is_base_of_v<partitioner, Option> ||
          std::is_same_v<Option, task_name> || std::is_same_v<Option, task_priority>,
      "copy takes a place or a grid, a name and a priority, then the list, then its arrays");
  call.add(option);
  copy_listed(owner, call, rest...);
}

}  // namespace placid::detail
