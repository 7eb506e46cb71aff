// What ranks say to each other, so that no message is waited for in vain.
#pragma once

#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "ranks/messages/call_hash_log.hpp"
#include "ranks/messages/remote_error.hpp"
#include "ranks/messages/wire.hpp"

namespace placid::detail::across {

/// What a message holds. Both sides state it, and must agree.
struct contents {
  std::uint64_t bytes = 0;
  std::uint32_t element_bytes = 0;
  /// 1 for row-major cells and 2 for column-major ones; 0 if they lie in one line.
  std::uint32_t order = 0;
};

/// A send and a receive meet when each names the other, with the same channel and number.
struct envelope {
  int peer = 0;
  std::uint64_t channel = 0;
  std::uint64_t number = 0;
  call_stamp of{};
  contents holds{};
};

/// A message is a *letter*, which is always taken in, and then its payload, unless that is small
/// enough to be enclosed. The payload goes straight to the memory that the receive names.
///
/// For one thread, on which the callbacks run.
class protocol {
public:
  using on_receipt = std::function<void(const remote_error&)>;

  /// Unless it `may_enclose`, no payload is touched but by MPI.
  protocol(own_communicator over, call_hash_log& calls, bool may_enclose,
           std::function<void(const remote_error&)> on_break);

  /// With a trouble, that goes in place of the data. `sent` says that the data is no longer needed.
  void send(const envelope& to, const std::byte* data, const remote_error& problem,
            wire::callback sent);
  /// With null for `into`, the data is dropped.
  void receive(const envelope& from, std::byte* into, on_receipt done);
  /// Nothing more will be sent or received. All ranks must then call poll() until is_closed().
  void begin_closing();

  /// Returns whether anything happened.
  bool poll();
  /// For when nothing has happened for a while: asks the ranks that it waits for whether they will
  /// ever answer.
  void inquire();
  /// Every rank's messages fail from now on, for this reason.
  void give_up(const std::string& reason);
  /// MPI has failed. Everything ends at once, with this trouble.
  void abandon(const remote_error& cause);
  /// Collective, once it is closed. Whether any rank gave true.
  [[nodiscard]] bool on_any_rank(bool own) const;

  [[nodiscard]] bool is_idle() const { return wire_.is_idle() && claims_.empty(); }
  [[nodiscard]] bool is_closed() const { return stage_ == stage::closed; }

private:
  enum class subject : std::uint8_t {
    data,
    inquiry,  // I wait for you, and this is my latest stamp
    dispute,  // our stamps differ, and these are my calls
    broken,   // the programs differ, as this text says
    gone,     // I will send nothing more
  };
  /// Closing takes two barriers, since ranks go on answering until the first is over.
  enum class stage : std::uint8_t { open, answering, first_barrier, silent, last_barrier, closed };

  struct header {
    subject about = subject::data;
    remote_error::kind problem = remote_error::kind::none;
    int payload_tag = wire::header_tag;  // if it is not enclosed
    envelope cover{};
  };
  struct arrival {
    header head;
    std::vector<std::byte> enclosed;

    [[nodiscard]] std::string text() const;
  };
  struct claim {
    envelope cover;
    std::byte* into;
    on_receipt done;
  };
  using key = std::tuple<int, std::uint64_t, std::uint64_t>;

  static key key_of(const envelope& cover) { return {cover.peer, cover.channel, cover.number}; }
  void write(const header& head, std::span<const std::byte> enclosed = {});
  void read(const wire::incoming& next);
  void take_data(arrival came);
  void meet(const arrival& came, claim wanted);
  void drop_payload(const header& head);
  /// Returns false if it is too early to tell.
  bool check(int peer, const call_stamp& theirs);
  void break_off(const remote_error& cause);
  void fail_claims(std::optional<int> peer, const remote_error& cause);
  void advance_closing();

  const int self_;
  const int size_;
  wire wire_;
  call_hash_log& calls_;
  const bool may_enclose_;
  const std::function<void(const remote_error&)> on_break_;

  std::map<key, claim> claims_;      // receives whose letter has not come
  std::map<key, arrival> arrivals_;  // and the other way round
  std::map<int, int> untaken_;       // the peers of payloads on their way, by tag
  /// By peer: the payloads enclosed since it last took one that was not.
  std::unordered_map<int, int> enclosed_;

  std::map<int, call_stamp> inquiries_;  // that it cannot judge yet, by peer
  std::map<int, std::uint64_t> told_;    // the call of its last inquiry to each
  std::set<int> inquirers_;
  std::set<int> gone_;
  bool has_disputed_ = false;
  remote_error broken_;
  stage stage_ = stage::open;
  bool is_abandoned_ = false;
};

}  // namespace placid::detail::across
