// Chooses how each message's cells reach MPI: in place, packed, or through an array on a device.
#include "ranks/messages/messenger.hpp"

#include <cstring>
#include <future>
#include <placid/error.hpp>

#include "call/call_kinds.hpp"
#include "caller/array_lifetimes.hpp"
#include "places/settings.hpp"
#include "submit/submit.hpp"

namespace placid::detail::across {

namespace {

void submit_copy(engine& core, const access_data& from, const access_data& to) {
  submit(core, built_in_call(call_kind::copy, from, &to).view());
}

/// Until this many bytes are buffered, a send copies its cells and ends its task at once. Each send
/// counts as at least `least_charge`.
constexpr std::size_t most_buffered = 64 * mib;
constexpr std::size_t least_charge = 16 * kib;
/// The most calls between agreements, which bounds the size of the call hash log.
constexpr std::uint64_t most_unsettled = 1 << 15;

/// Within a call's channel, these numbers are past those of its sends.
constexpr std::uint64_t agreement_number = std::uint64_t{1} << 40;
constexpr std::uint64_t first_tree_number = agreement_number + 1;

/// No MPI can tell whether it will take device memory: some report how they were built, and others
/// leave it to a transport that they cannot ask. A trial that failed would end the process.
bool all_take_device_memory(const own_communicator& all) {
  bool own = false;
  all.collectively([&] { own = environment_switch("PLACID_MPI_DIRECT", false); });
  return std::ranges::min(all.gather(own ? 1 : 0)) == 1;
}

/// The cells must be on a device twice, and should leave room for the work there.
bool has_room_to_stage(engine& core, const message_cells& message) {
  const session locked(core, session::within_step);
  return locked->is_closed ||
         locked->calls.builder.budgets.fits_everywhere(4 * message.holds.bytes);
}

/// Before UCX 1.19, a process may pass the memory of only one GPU, whose context must be current.
bool is_on_first_gpu(const topology& machine, const data_place& place) {
  const std::vector<int>& gpus = machine.gpus();
  if (!place.is_device()) return place.is_affine() && !gpus.empty();
  return device_ordinal(place) < std::ssize(gpus) && gpus[device_ordinal(place)] == gpus.front();
}

message_cells at_host(message_cells message) {
  message.access.place = data_place::host();
  return message;
}

}  // namespace

messenger::messenger(engine& core, own_communicator over, bool is_users)
    : core_(core),
      self_(over.rank()),
      size_(over.size()),
      is_users_(is_users),
      is_direct_(all_take_device_memory(over)),
      progress_(std::move(over), calls_, core.machine, is_direct_) {}

std::shared_ptr<void> messenger::keep_open() {
  const std::scoped_lock held(lock_);
  ++open_;
  return {nullptr, [this](void* /*nothing*/) {
            const std::scoped_lock again(lock_);
            if (--open_ == 0) all_done_.notify_all();
          }};
}

call_stamp messenger::note(fingerprint call, const std::function<std::string()>& describe) {
  const call_stamp made = calls_.add(call, describe);
  if (made.call % most_unsettled != 0 || !core_.may_wait()) return made;
  // The call's own agreement, if it has one, comes later.
  agree(made);
  return calls_.add(call, describe);
}

remote_error messenger::agree(const call_stamp& call, remote_error own,
                              std::span<std::uint64_t> least) {
  if (size_ > 1) {
    const auto result = std::make_shared<std::promise<remote_error>>();
    const auto walk = std::make_shared<tree_walk>(
        tree_walk{.self = self_,
                  .hops = all_reduce_hops(self_, size_),
                  .address = {.channel = call.call, .number = agreement_number, .of = call},
                  .combine = {},
                  .problem = std::move(own),
                  .done = [result, least](const std::byte* value, const remote_error& found) {
                    if (!found && !least.empty())
                      std::memcpy(least.data(), value, least.size_bytes());
                    result->set_value(found);
                  }});
    if (!least.empty()) carry_least(*walk, least);
    std::future<remote_error> outcome = result->get_future();
    progress_.post([walk](protocol& link) { walk_tree(link, walk); });
    own = outcome.get();
    throw_if_broken();
  }
  calls_.settle(call.call);
  return own;
}

void messenger::give_up(const std::string& reason) {
  progress_.post([reason](protocol& link) { link.give_up(reason); });
}

/// Older CUDA-aware MPI cannot share VMM memory, so each route has a plain array of its own.
std::optional<message_cells> messenger::staging_for(const message_cells& message,
                                                    const envelope& address) {
  constexpr std::size_t most_kept = 1024;
  const access_data& access = message.access;
  if (!is_direct_ || !is_on_first_gpu(core_.machine, access.place) || message.holds.bytes == 0 ||
      message.rows || message.adding || !has_room_to_stage(core_, message))
    return std::nullopt;
  decltype(staging_) dropped;
  const std::scoped_lock held(lock_);
  if (staging_.size() >= most_kept) dropped.swap(staging_);
  auto& [of, staging] =
      staging_[{access.array->identity, access.cells.lo, access.cells.hi, address.peer,
                address.of.call == 0 ? address.channel : 0, access.mode}];
  of = access.array;
  if (!staging) {
    staging = make_array(core_, {.element_bytes = message.holds.element_bytes,
                                 .rank = message.rank,
                                 .bounds = access.cells,
                                 .layout = message.is_column_major ? layout_kind::column_major
                                                                   : layout_kind::row_major});
    use_plain_memory(staging.get());
    rename(staging.get(), "a message");
    for (auto next = staging_.begin(); next != staging_.end();) {
      if (const auto each = next++; each->second.first.expired())
        dropped.insert(staging_.extract(each));
    }
  }
  message_cells staged = message;
  staged.access.array = staging;
  if (access.place.is_affine()) staged.access.place = data_place::device(0);
  return staged;
}

/// MPI takes pinned pages for a GPU's memory, so only pageable cells of the host go in place.
std::byte* messenger::in_place(const lent_cells& cells, bool is_on_device) const {
  std::byte* const address = cells.in_place();
  driver* const gpu = core_.machine.gpu_driver();
  if (is_on_device || gpu == nullptr || address == nullptr) return address;
  address_info found;
  const bool is_pageable = gpu->look_up(address, &found) == result::success &&
                           found.backing.kind == memory_kind::pageable;
  return is_pageable ? address : nullptr;
}

void messenger::start_send(const envelope& to, const std::shared_ptr<lent_cells>& cells,
                           bool is_on_device) {
  const std::size_t charge = std::max<std::size_t>(to.holds.bytes, least_charge);
  const bool lets_go = !is_on_device && buffered_ + charge <= most_buffered;
  const std::byte* data = in_place(*cells, is_on_device);
  shared_bytes packed;
  if (lets_go || data == nullptr) {
    packed.reset(new std::byte[to.holds.bytes]);
    cells->pack(packed.get());
    data = packed.get();
  }
  if (lets_go) buffered_ += charge;
  progress_.post(
      [this, to, data, packed, charge, held = lets_go ? nullptr : cells](protocol& link) {
        link.send(to, data, {},
                  [this, packed, charge, held] { held ? held->end() : void(buffered_ -= charge); });
      });
  if (lets_go) cells->end();
}

void messenger::send(const message_cells& message, envelope to) {
  to.holds = message.holds;
  bytes_sent_ += message.holds.bytes;
  // The copy to a staging array would be skipped if any cell were spoiled.
  const std::optional<message_cells> staged =
      message.may_be_spoiled ? std::nullopt : staging_for(message, to);
  std::exception_ptr problem;
  try {
    if (staged)
      submit_copy(core_, message.access, with_mode(staged->access, access_mode::overwrite));
  } catch (const error&) {
    problem = std::current_exception();
  }
  const auto start = [this, to, is_on_device = staged.has_value(), open = keep_open()](
                         const std::shared_ptr<lent_cells>& cells, const remote_error& why_not) {
    if (cells) return start_send(to, cells, is_on_device);
    progress_.post([to, why_not](protocol& link) { link.send(to, nullptr, why_not, [] {}); });
  };
  submit_message(core_, staged.value_or(at_host(message)), {"send", self_, is_users_, start},
                 problem);
}

void messenger::receive(const message_cells& message, envelope from) {
  from.holds = message.holds;
  const std::optional<message_cells> staged = staging_for(message, from);
  const auto start = [this, from, adding = message.adding, is_on_device = staged.has_value(),
                      open = keep_open()](const std::shared_ptr<lent_cells>& cells,
                                          const remote_error& /*why_not*/) {
    std::byte* into = cells && !adding ? in_place(*cells, is_on_device) : nullptr;
    shared_bytes packed;
    if (cells && into == nullptr) packed.reset(into = new std::byte[from.holds.bytes]);
    progress_.post([from, into, packed, cells, adding](protocol& link) {
      link.receive(from, into, [packed, cells, adding](const remote_error& problem) {
        if (packed && !problem)
          adding ? cells->add(packed.get(), adding) : cells->unpack(packed.get());
        if (cells) cells->end(problem);
      });
    });
  };
  submit_message(core_, staged.value_or(at_host(message)), {"receive", self_, is_users_, start});
  try {
    if (staged) submit_copy(core_, with_mode(staged->access, access_mode::read), message.access);
  } catch (const error&) {
    submit_failure(core_, "receive", {&message.access, 1}, std::current_exception());
  }
}

void messenger::submit_tree(message_cells message, std::string_view name, tree_walk walk) {
  walk.address.holds = message.holds;
  bytes_sent_ += message.holds.bytes * std::ranges::count(walk.hops, true, &hop::sends);
  const auto start = [this, mode = message.access.mode, open = keep_open(),
                      shared = std::make_shared<tree_walk>(std::move(walk))](
                         const std::shared_ptr<lent_cells>& cells, const remote_error& why_not) {
    shared->problem = why_not;
    if (cells && mode != access_mode::overwrite) {
      shared->value.reset(new std::byte[shared->address.holds.bytes]);
      cells->pack(shared->value.get());
    }
    const call_stamp agreed = mode == access_mode::read_write ? shared->address.of : call_stamp{};
    shared->done = [this, cells, mode, agreed, open](const std::byte* value,
                                                     const remote_error& problem) {
      if (!problem) calls_.settle(agreed.call);
      if (cells && !problem && mode != access_mode::read) cells->unpack(value);
      if (cells) cells->end(problem);
    };
    progress_.post([shared](protocol& link) { walk_tree(link, shared); });
  };
  submit_message(core_, at_host(std::move(message)), {name, self_, is_users_, start});
}

void messenger::broadcast(const message_cells& message, const call_stamp& call, int root) {
  submit_tree(
      message, "broadcast",
      {self_, broadcast_hops(self_, size_, root), {0, call.call, first_tree_number, call}, {}});
}

void messenger::all_reduce(const message_cells& message, const call_stamp& call,
                           std::uint64_t which, byte_combiner combine) {
  submit_tree(message, "all-reduce",
              {self_,
               all_reduce_hops(self_, size_),
               {0, call.call, first_tree_number + which, call},
               std::move(combine)});
}

bool messenger::close(bool own) {
  std::unique_lock held(lock_);
  all_done_.wait(held, [this] { return open_ == 0; });
  const auto dropped = std::exchange(staging_, {});
  held.unlock();
  return progress_.close(own);
}

}  // namespace placid::detail::across
