// The protocol between ranks. It makes a receive fail, rather than hang, if no message will come.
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

/// A message is a *header*, which the peer always receives, followed by its payload. A small
/// payload is inlined in the header; a larger one goes straight to the memory that the receive
/// names.
///
/// Only the progress thread uses it, and the callbacks run there.
class protocol {
public:
  using on_receipt = std::function<void(const remote_error&)>;

  /// Without `may_inline`, only MPI touches payloads, so they may be in device memory.
  protocol(own_communicator over, call_hash_log& calls, bool may_inline,
           std::function<void(const remote_error&)> on_break);

  /// If `problem` is set, it is sent in place of the data. `sent` runs once the data can be reused.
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
  /// Collective, once it is closed. Whether any rank gave true.
  [[nodiscard]] bool on_any_rank(bool own) const;

  [[nodiscard]] bool is_idle() const { return wire_.is_idle() && posted_.empty(); }
  [[nodiscard]] bool is_closed() const { return stage_ == stage::closed; }

private:
  enum class subject : std::uint8_t {
    data,
    inquiry,  // the sender is waiting, and gives its latest call stamp
    dispute,  // the call stamps differ, and the sender lists its calls
    broken,   // the programs differ, as this text says
    gone,     // the sender will send nothing more
  };
  /// Closing takes two barriers, since ranks go on answering until the first is over.
  enum class stage : std::uint8_t { open, answering, first_barrier, silent, last_barrier, closed };

  struct header {
    subject about = subject::data;
    remote_error::kind problem = remote_error::kind::none;
    int payload_tag = wire::header_tag;  // unless the payload is inlined
    envelope address{};
  };
  struct arrival {
    header head;
    std::vector<std::byte> inlined;

    [[nodiscard]] std::string text() const;
  };
  struct posted_receive {
    envelope address;
    std::byte* into;
    on_receipt done;
  };
  using key = std::tuple<int, std::uint64_t, std::uint64_t>;

  static key key_of(const envelope& address) {
    return {address.peer, address.channel, address.number};
  }
  void write(const header& head, std::span<const std::byte> inlined = {});
  void read(const wire::incoming& next);
  void take_data(arrival came);
  void match(const arrival& came, posted_receive wanted);
  int fresh_tag();
  void drop_payload(const header& head);
  /// Compares a peer's call stamp with the log. Returns false if this rank has not got that far.
  bool check(int peer, const call_stamp& theirs);
  void break_off(const remote_error& cause);
  void fail_receives(std::optional<int> peer, const remote_error& cause);
  void advance_closing();

  const int self_;
  const int size_;
  wire wire_;
  call_hash_log& calls_;
  const bool may_inline_;
  const std::function<void(const remote_error&)> on_break_;

  std::map<key, posted_receive> posted_;  // receives whose header has not arrived
  std::map<key, arrival> arrivals_;       // headers that have no receive yet
  int last_tag_ = 0;
  std::map<int, int> unreceived_;  // the peers of payloads on their way, by tag
  /// By peer: how many payloads were inlined since it last received a separate one.
  std::unordered_map<int, int> inlined_;

  std::map<int, call_stamp> inquiries_;  // by peer: stamps that this rank has not reached
  std::map<int, std::uint64_t> told_;    // by peer: the call in the last inquiry sent
  std::set<int> inquirers_;
  std::set<int> gone_;
  bool has_disputed_ = false;
  remote_error broken_;
  stage stage_ = stage::open;
};

}  // namespace placid::detail::across
