// Matches message headers with receives, and detects ranks that have diverged or closed.
#include "ranks/messages/protocol.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.hpp"

namespace placid::detail::across {

namespace {

constexpr std::size_t most_inlined_bytes = 2048;
/// Past this, payloads wait for their receives, so a sender cannot fill its peer's memory.
constexpr int most_inlined_ahead = 64;

std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

remote_error has_gone(int peer) {
  return remote_error::usage(concat("rank ", peer, " ended its communicator without sending it"));
}

remote_error compare(const contents& sent, const contents& wanted, int peer) {
  if (sent.bytes != wanted.bytes || sent.element_bytes != wanted.element_bytes) {
    const auto text = [](const contents& of) {
      return concat(of.bytes / std::max(of.element_bytes, 1U), " cells of ", of.element_bytes,
                    " bytes");
    };
    return remote_error::usage(
        concat("rank ", peer, " sent ", text(sent), ", but the region has ", text(wanted)));
  }
  if (sent.order == 0 || wanted.order == 0 || sent.order == wanted.order) return {};
  return remote_error::usage(concat("rank ", peer, " sent ", sent.order == 1 ? "row" : "column",
                                    "-major cells, but the region's are not"));
}

}  // namespace

std::string protocol::arrival::text() const {
  return {reinterpret_cast<const char*>(inlined.data()), inlined.size()};
}

protocol::protocol(own_communicator over, call_hash_log& calls, bool may_inline,
                   std::function<void(const remote_error&)> on_break)
    : self_(over.rank()),
      size_(over.size()),
      wire_(std::move(over)),
      calls_(calls),
      may_inline_(may_inline),
      on_break_(std::move(on_break)) {}

void protocol::write(const header& head, std::span<const std::byte> inlined) {
  if (stage_ >= stage::silent) return;
  const auto bytes = std::make_shared<std::vector<std::byte>>(sizeof head + inlined.size());
  std::memcpy(bytes->data(), &head, sizeof head);
  std::ranges::copy(inlined, bytes->begin() + sizeof head);
  wire_.send(head.address.peer, wire::header_tag, *bytes, [bytes] {});
}

/// Tags go round, and a payload can wait for its receive for as long as that takes.
int protocol::fresh_tag() {
  do {
    last_tag_ = last_tag_ % wire_.most_tag() + 1;
  } while (unreceived_.contains(last_tag_));
  return last_tag_;
}

void protocol::send(const envelope& to, const std::byte* data, const remote_error& problem,
                    wire::callback sent) {
  if (broken_) return sent();
  const std::span payload(data, problem ? 0 : to.holds.bytes);
  if (payload.empty() || (may_inline_ && payload.size() <= most_inlined_bytes &&
                          inlined_[to.peer] < most_inlined_ahead)) {
    if (!payload.empty()) ++inlined_[to.peer];
    write({.problem = problem.type, .address = to}, problem ? bytes_of(problem.text) : payload);
    return sent();
  }
  if (std::ssize(unreceived_) == wire_.most_tag()) {
    give_up(concat("MPI has no tag left on rank ", self_, ", with ", unreceived_.size(),
                   " messages not yet received"));
    return sent();
  }
  const int tag = fresh_tag();
  unreceived_[tag] = to.peer;
  wire_.send(to.peer, tag, payload, [this, tag, peer = to.peer, sent = std::move(sent)] {
    unreceived_.erase(tag);
    inlined_[peer] = 0;
    sent();
  });
  write({.payload_tag = tag, .address = to});
}

void protocol::receive(const envelope& from, std::byte* into, on_receipt done) {
  if (broken_) return done(broken_);
  posted_receive wanted{from, into, std::move(done)};
  if (const auto came = arrivals_.extract(key_of(from)))
    return match(came.mapped(), std::move(wanted));
  if (gone_.contains(from.peer)) return wanted.done(has_gone(from.peer));
  posted_.emplace(key_of(from), std::move(wanted));
}

void protocol::drop_payload(const header& head) {
  if (head.payload_tag == wire::header_tag) return;
  const auto discarded = std::make_shared<std::vector<std::byte>>(head.address.holds.bytes);
  wire_.receive(head.address.peer, head.payload_tag, *discarded, [discarded] {});
}

void protocol::match(const arrival& came, posted_receive wanted) {
  const envelope& sent = came.head.address;
  if (sent.of.chain != wanted.address.of.chain) {
    // The ranks have diverged. The receive stays posted, and fails once the difference is found.
    drop_payload(came.head);
    posted_.emplace(key_of(sent), std::move(wanted));
    return void(check(sent.peer, sent.of));
  }
  const remote_error problem = came.head.problem != remote_error::kind::none
                                   ? remote_error{came.head.problem, came.text()}
                                   : compare(sent.holds, wanted.address.holds, sent.peer);
  if (problem || wanted.into == nullptr) {
    drop_payload(came.head);
    wanted.done(problem);
  } else if (came.head.payload_tag == wire::header_tag) {
    std::ranges::copy(came.inlined, wanted.into);
    wanted.done({});
  } else {
    wire_.receive(sent.peer, came.head.payload_tag, {wanted.into, sent.holds.bytes},
                  [this, done = std::move(wanted.done)] { done(broken_); });
  }
}

void protocol::take_data(arrival came) {
  const key which = key_of(came.head.address);
  if (auto wanted = posted_.extract(which)) return match(came, std::move(wanted.mapped()));
  check(came.head.address.peer, came.head.address.of);
  if (broken_ || stage_ != stage::open) return drop_payload(came.head);
  arrivals_.emplace(which, std::move(came));
}

bool protocol::check(int peer, const call_stamp& theirs) {
  const call_hash_log::verdict found = calls_.judge(theirs);
  if (found == call_hash_log::verdict::differs && !broken_ && !std::exchange(has_disputed_, true))
    write({.about = subject::dispute, .address = {peer}}, bytes_of(calls_.serialise()));
  return found != call_hash_log::verdict::not_reached;
}

void protocol::read(const wire::incoming& next) {
  arrival came{{}, {next.bytes.begin() + sizeof(header), next.bytes.end()}};
  std::memcpy(&came.head, next.bytes.data(), sizeof(header));
  const int peer = came.head.address.peer = next.peer;
  switch (came.head.about) {
    case subject::data:
      return take_data(std::move(came));
    case subject::inquiry:
      inquirers_.insert(peer);
      if (!check(peer, came.head.address.of)) inquiries_[peer] = came.head.address.of;
      return;
    case subject::dispute:
      return give_up(calls_.first_difference(self_, came.text(), peer));
    case subject::broken:
      return break_off(remote_error::usage(came.text()));
    case subject::gone:
      gone_.insert(peer);
      return fail_receives(peer, has_gone(peer));
  }
}

void protocol::fail_receives(std::optional<int> peer, const remote_error& cause) {
  std::vector<on_receipt> failed;
  for (auto next = posted_.begin(); next != posted_.end();) {
    const auto each = next++;
    if (peer.value_or(each->second.address.peer) == each->second.address.peer)
      failed.push_back(std::move(posted_.extract(each).mapped().done));
  }
  for (const on_receipt& done : failed) done(cause);
}

void protocol::break_off(const remote_error& cause) {
  if (broken_) return;
  on_break_(broken_ = cause);
  fail_receives({}, cause);
  for (const auto& [which, came] : std::exchange(arrivals_, {})) drop_payload(came.head);
}

void protocol::give_up(const std::string& reason) {
  if (broken_) return;
  break_off(remote_error::usage(reason));
  for (int rank = 0; rank < size_; ++rank) {
    if (rank != self_) write({.about = subject::broken, .address = {rank}}, bytes_of(reason));
  }
}

/// Only the rank that is further on can compare call stamps, so one that is behind sends its own.
void protocol::inquire() {
  std::erase_if(inquiries_, [this](const auto& each) { return check(each.first, each.second); });
  const call_stamp latest = calls_.latest();
  const auto tell = [&](int peer) {
    const auto [told, is_first] = told_.emplace(peer, latest.call);
    if (std::exchange(told->second, latest.call) != latest.call || is_first)
      write({.about = subject::inquiry, .address = {.peer = peer, .of = latest}});
  };
  for (const auto& [which, wanted] : posted_) tell(wanted.address.peer);
  for (const auto& [tag, peer] : unreceived_) tell(peer);
  for (const auto& [peer, theirs] : inquiries_) tell(peer);
}

void protocol::begin_closing() {
  if (stage_ != stage::open) return;
  stage_ = stage::answering;
  for (const auto& [which, came] : std::exchange(arrivals_, {})) drop_payload(came.head);
}

/// A send is over only when it has been received, so after a barrier that all enter idle, nothing
/// is left in MPI for a later communicator to find.
void protocol::advance_closing() {
  for (const int peer : std::exchange(inquirers_, {}))
    write({.about = subject::gone, .address = {peer}});
  if (!is_idle() || (stage_ != stage::answering && stage_ != stage::silent)) return;
  const bool is_first = stage_ == stage::answering;
  stage_ = is_first ? stage::first_barrier : stage::last_barrier;
  wire_.barrier([this, is_first] { stage_ = is_first ? stage::silent : stage::closed; });
}

bool protocol::on_any_rank(bool own) const {
  return std::ranges::max(wire_.ranks().gather(own ? 1 : 0)) == 1;
}

bool protocol::poll() {
  bool moved = false;
  for (; const std::optional<wire::incoming> next = wire_.take_header(); moved = true) read(*next);
  moved |= wire_.poll();
  if (stage_ != stage::open) advance_closing();
  return moved;
}

}  // namespace placid::detail::across
