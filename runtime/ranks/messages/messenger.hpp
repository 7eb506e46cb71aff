// Sends, receives and collectives of regions, as tasks of one engine.
#pragma once

#include <atomic>
#include <map>

#include "ranks/messages/message_task.hpp"
#include "ranks/messages/progress_thread.hpp"
#include "ranks/messages/trees.hpp"

namespace placid::detail::across {

/// Any thread may use it. Its tasks are never refused: an error fails the task, and the peer
/// is told. A message's access names the place where its cells are, or are wanted.
class messenger {
public:
  /// Collective. See message_task::is_users.
  messenger(engine& core, own_communicator over, bool is_users);

  [[nodiscard]] int rank() const { return self_; }
  [[nodiscard]] int size() const { return size_; }
  /// The bytes of cells in all the sends submitted so far.
  [[nodiscard]] std::size_t bytes_sent() const { return bytes_sent_; }
  void throw_if_broken() { progress_.throw_if_broken(); }
  [[nodiscard]] bool is_broken() const { return progress_.is_broken(); }
  [[nodiscard]] bool was_break_thrown() const { return progress_.was_break_thrown(); }

  /// Adds a call that every rank makes to the call hash log. Rarely, it waits for all ranks, so
  /// that the log can be emptied.
  call_stamp note(fingerprint call, const std::function<std::string()>& describe);
  /// Waits for every rank to call it too, and returns the error of the lowest rank that has one.
  /// If none has, each number becomes the least that any rank has there. Throws usage_error if
  /// their calls have differed.
  remote_error agree(const call_stamp& call, remote_error own = {},
                     std::span<std::uint64_t> least = {});

  /// As protocol::give_up.
  void give_up(const std::string& reason);

  void send(const message_cells& message, envelope to);
  void receive(const message_cells& message, envelope from);
  /// The access reads at the root, and writes elsewhere.
  void broadcast(const message_cells& message, const call_stamp& call, int root);
  /// `which` tells apart the all-reduces of one call.
  void all_reduce(const message_cells& message, const call_stamp& call, std::uint64_t which,
                  byte_combiner combine);

  /// Collective. Waits for the message tasks, and returns whether any rank passed true.
  bool close(bool own = false);

private:
  /// An array's identity and region, with a peer, a channel and a direction.
  using route = std::tuple<std::uint64_t, indices, indices, int, std::uint64_t, access_mode>;

  /// Returns a token. close() waits until every copy of it is destroyed.
  std::shared_ptr<void> keep_open();
  /// If MPI is to use device memory for the message, returns a packed array there to stage it in.
  std::optional<message_cells> staging_for(const message_cells& message, const envelope& address);
  /// The address at which MPI may use the cells, or null if they must be packed.
  [[nodiscard]] std::byte* in_place(const lent_cells& cells, bool is_on_device) const;
  void start_send(const envelope& to, const std::shared_ptr<lent_cells>& cells, bool is_on_device);
  void submit_tree(message_cells message, std::string_view name, tree_walk walk);

  engine& core_;
  const int self_;
  const int size_;
  const bool is_users_;
  const bool is_direct_;
  call_hash_log calls_;
  std::atomic<std::size_t> bytes_sent_{0};
  std::atomic<std::size_t> buffered_{0};

  std::mutex lock_;
  std::condition_variable all_done_;
  std::size_t open_ = 0;
  std::map<route, std::pair<std::weak_ptr<array_handle>, std::shared_ptr<array_handle>>> staging_;

  progress_thread progress_;
};

}  // namespace placid::detail::across
