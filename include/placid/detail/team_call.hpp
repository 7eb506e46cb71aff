// Collects the arguments of team_for, and gives its body the forms of a loop.
#pragma once

#include <placid/detail/loop_call.hpp>
#include <placid/detail/team_loop.hpp>

#ifdef __CUDACC__
#include <placid/detail/device_team_loop.cuh>
#endif

namespace placid::detail {

template <class T>
struct shared_slot : view_slot<view<T>> {
  using given_type = shared_view<T>;
};

template <class T>
std::tuple<shared_slot<T>> slots_for(const shared_request<T>& /*request*/) {
  return {};
}

template <class Argument>
inline constexpr bool is_shared_request = false;

template <class T>
inline constexpr bool is_shared_request<shared_request<T>> = true;

template <bool ForGpus, int N, class Body, std::size_t Parts, class... Given>
const task_forms& forms_of_team_loop() {
  static std::atomic<float> iteration_cost{0};
  static const task_forms forms = [] {
    task_forms made = basic_loop_forms<N, teamed<Body, Parts>>(iteration_cost);
    made.host = &host_team_loop<N, Body, Parts, Given...>::run;
#ifdef __CUDACC__
    made.device = &device_team_loop<N, Body, Parts, Given...>::run;
#endif
    made.captures = [](const void* stored) {
      return captures_of(
          static_cast<const stored_loop<N, teamed<Body, Parts>>*>(stored)->body.body);
    };
    return made;
  }();
  return forms;
}

template <class... Arguments>
class team_call_builder : public call_builder<sizeof...(Arguments)> {
  static constexpr std::size_t part_count = (0 + ... + std::size_t{is_shared_request<Arguments>});

public:
  using call_builder<sizeof...(Arguments)>::add;
  void add(const team_size& size) { this->shape_of_team().threads = size.threads; }
  template <class T>
  void add(const shared_request<T>& request) {
    parts_[added_++] = add_shared_part(this->shape_of_team(), request.count, sizeof(T));
  }

  /// As store_loop(). The first slot is the team's.
  template <bool ForGpus, int N, class Body, class... Slots, class Submit>
  void store(Body body, const std::tuple<view_slot<team>, Slots...>& /*slots*/, Submit submit) {
    stored_loop<N, teamed<Body, part_count>> loop{to_box<N>(this->so_far().range),
                                                  false,
                                                  1,
                                                  {this->shape_of_team(), parts_, std::move(body)}};
    submit(this->finish(
        forms_of_team_loop<ForGpus, N, Body, part_count, typename Slots::given_type...>(), &loop));
  }

private:
  std::array<shared_part, part_count> parts_{};
  std::size_t added_ = 0;
};

template <bool ForGpus, int N, class... Arguments, class Body, class... Slots, class Submit>
void store_loop(team_call_builder<Arguments...>& call, Body body, const std::tuple<Slots...>& slots,
                Submit submit) {
  call.template store<ForGpus, N>(std::move(body), slots, submit);
}

template <bool ForGpus, int N, bool MayScatter, class Call, class Body, class... Slots,
          class Submit>
void submit_team_loop(Call& call, Body body, const std::tuple<Slots...>& slots, Submit submit) {
  static_assert(!(is_view_list<typename Slots::view_type> || ...),
                "team_for takes no run-time list of accesses");
  using wrapped = team_first<Body, std::make_index_sequence<N>, typename Slots::argument_type...>;
  submit_loop<ForGpus, N, MayScatter>(call, wrapped{std::move(body)},
                                      std::tuple_cat(std::tuple<view_slot<team>>{}, slots), submit);
}

}  // namespace placid::detail
