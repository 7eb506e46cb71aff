// The count is an array, and the test is a task like any other.
#include "record/round_counter.hpp"

#include <cstring>
#include <placid/detail/task_forms.hpp>

#include "call/call_kinds.hpp"
#include "execute/bodies/launching.hpp"
#include "submit/submit.hpp"

namespace placid::detail {

namespace {

struct test_task {
  round_test test;

  static round_test with_views(void* stored, const std::byte* packed) {
    const auto [flag, count] = unpack_views<view<const std::byte, 0>, view<round_count, 0>>(packed);
    round_test made = static_cast<const test_task*>(stored)->test;
    made.flag = flag.data();
    made.count = count.data();
    return made;
  }

  static void on_host(void* stored, const std::byte* packed, index_t /*begin*/, index_t /*end*/) {
    const auto [flag, count, flag_bytes, mask, most, ended] = with_views(stored, packed);
    std::uint64_t value = 0;
    std::memcpy(&value, flag, flag_bytes);
    count->all_rounds += ended;
    count->rounds = (count->rounds + 1) * ended;
    count->goes_on = (mask == 0 || (value & mask) != 0) && count->rounds < most ? 1 : 0;
  }

  static void on_device(void* stored, const std::byte* packed, stream order) {
    launch_round_test(order, with_views(stored, packed));
  }

  static const task_forms& forms() {
    static constexpr task_forms made = [] {
      task_forms all = storage_forms<test_task>();
      all.host = &on_host;
      all.device = &on_device;
      all.portable = true;
      all.checks = index_checking::never;
      all.replay = replay_form::own;
      return all;
    }();
    return made;
  }
};

}  // namespace

round_counter::round_counter(engine& core, place_id device, const std::optional<loop_flag>& flag,
                             index_t most)
    : core_(&core),
      device_(device),
      count_(core.entry->make_array({.element_bytes = sizeof(round_count)})),
      flag_(flag.value_or(loop_flag{{count_, access_mode::read}, 1, 0})),
      most_(static_cast<std::uint64_t>(most)) {
  {
    const session locked(core);
    count_->state->name = flag_.access.array->state->name;  // it is spoiled only if the flag is
  }
  const round_count none;
  const access_data zeroed =
      placed_at(access_data(count_, access_mode::overwrite), data_place::device(device.ordinal()));
  submit_own(
      built_in_call(call_kind::fill, zeroed, nullptr, std::as_bytes(std::span(&none, 1))).view(),
      {});
}

void round_counter::submit_own(const call_view& call, const submit_context& context) const {
  submit(*core_, call, context);
  --session(*core_)->unplanned_tasks;
}

void round_counter::submit_task(const submit_context& context, std::uint64_t ended) const {
  const access_data updating(count_, access_mode::read_write);
  call_builder<2> call;
  call.add(exec_place::device(device_.ordinal()));
  call.add(flag_.access);
  call.add(updating);
  test_task body{{nullptr, nullptr, flag_.bytes, flag_.mask, most_, ended}};
  submit_own(call.finish(test_task::forms(), &body), context);
}

const std::uint64_t* round_counter::goes_on() const {
  for (const replica& each : count_->state->cells().uniform()->replicas) {
    if (each.valid && each.copy->place == device_)
      return &reinterpret_cast<const round_count*>(each.copy->memory.base)->goes_on;
  }
  return nullptr;
}

round_count round_counter::read() const {
  round_count count;
  core_->entry->read_value({count_, access_mode::read},
                           std::as_writable_bytes(std::span(&count, 1)));
  return count;
}

}  // namespace placid::detail
