// Uploads tables, and reuses their memory once no kernel can read it.
#include "execute/streams/kernel_tables.hpp"

#include <algorithm>
#include <placid/access.hpp>

#include "base/scope_exit.hpp"
#include "execute/streams/device_set.hpp"

namespace placid::detail {

kernel_tables::kernel_tables(const topology& machine, device_set& devices, place_id device)
    : driver_(*machine.gpu_driver()),
      devices_(devices),
      device_(device),
      pool_(machine, device, memory_kind::device) {}

kernel_tables::~kernel_tables() {
  for (const retired_tables& each : retired_) destroy(each.events);
}

void kernel_tables::destroy(std::span<const event_handle> events) {
  for (event_handle each : events) (void)driver_.destroy_event(each);
}

/// A graph may have nodes of several devices, so a kernel of this one can be on any lane. Only
/// those for captures run nothing, and an event there would become part of a graph.
void kernel_tables::mark_every_lane(std::vector<event_handle>& events) {
  devices_.for_each_lane([&](const lane& each) {
    if (each.is_branch() || &each == &devices_.lanes(each.device()).for_captures()) return;
    const context_scope scope(driver_, each.gpu(), true);
    event_handle made = nullptr;
    driver_.check(driver_.create_event(&made), "create an event");
    driver_.check(driver_.record(events.emplace_back(made), each.handle()), "record an event");
  });
}

/// The tables are chosen before the lanes are marked, so all their launches precede the marks.
void kernel_tables::retire_unleased() {
  std::vector<std::string_view> unleased;
  for (const auto& [bytes, each] : by_bytes_) {
    // Dropping this copy orders the marks after the other holders' launches. A count alone would
    // not.
    if (table_lease(each->lease).use_count() == 2) unleased.push_back(bytes);
  }
  retired_tables next;
  const scope_exit undo([&] { destroy(next.events); });
  mark_every_lane(next.events);
  for (const std::string_view each : unleased)
    bytes_ -= next.memory.emplace_back(by_bytes_.extract(each).mapped()->memory).size;
  retired_.push_back(std::exchange(next, {}));
  retire_at_ = 2 * bytes_ + kept_bytes;
}

void kernel_tables::reuse_retired() {
  const auto has_run = [this](event_handle each) { return driver_.query(each) == result::success; };
  while (!retired_.empty() && std::ranges::all_of(retired_.front().events, has_run)) {
    for (block& each : retired_.front().memory) pool_.give_back(std::move(each));
    destroy(retired_.front().events);
    retired_.pop_front();
    pool_.trim(pool_.page());
  }
}

table_lease kernel_tables::find_or_upload(std::span<const std::byte> bytes) {
  const std::string_view key(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const std::scoped_lock held(lock_);
  if (const auto found = by_bytes_.find(key); found != by_bytes_.end()) return found->second->lease;

  if (bytes_ > retire_at_ + kept_tables * bytes.size()) retire_unleased();
  reuse_retired();
  const block_need need{round_up(std::max<std::size_t>(bytes.size(), 1), block_alignment)};
  block memory = pool_.take(need);
  if (!memory) memory = pool_.make(need);
  scope_exit undo([&] { pool_.give_back(memory); });
  stream_handle order = devices_.lanes(device_).staging_stream(true);
  if (!bytes.empty()) {
    driver_.check(driver_.copy_and_wait(order, memory.data, bytes.data(), bytes.size()),
                  "upload a kernel's table");
  }
  auto made = std::make_unique<table>(
      table{std::string(key), memory, std::make_shared<const std::byte* const>(memory.data)});
  undo.dismiss();
  bytes_ += memory.size;
  const std::string_view own_key = made->bytes;
  return by_bytes_.emplace(own_key, std::move(made)).first->second->lease;
}

}  // namespace placid::detail
