// Sends, receives and collectives of regions, as tasks of one engine.
#pragma once

#include <atomic>
#include <map>

#include "ranks/messages/message_task.hpp"
#include "ranks/messages/progress_thread.hpp"
#include "ranks/messages/trees.hpp"

namespace placid::detail::across {

/// Any thread may call. Its tasks are never refused: what goes wrong makes them fail, and their
/// peers hear of it. A load's access names the place where its cells are, or are wanted.
class messenger {
public:
  /// Collective. See message_task::is_reported.
  messenger(engine& core, own_communicator over, bool reports_peers);

  [[nodiscard]] int rank() const { return self_; }
  [[nodiscard]] int size() const { return size_; }
  /// Of the cells in the tasks submitted.
  [[nodiscard]] std::size_t bytes_sent() const { return bytes_sent_; }
  void throw_if_broken() { progress_.throw_if_broken(); }
  [[nodiscard]] bool is_broken() const { return progress_.is_broken(); }
  [[nodiscard]] bool was_break_thrown() const { return progress_.was_break_thrown(); }

  /// Enters a call that every rank makes. Once in a long while, it waits until they all have.
  call_stamp note(fingerprint call, const std::function<std::string()>& describe);
  /// Waits for every rank to call it too. Returns the trouble of the lowest that has one. Throws
  /// usage_error if their calls have differed.
  remote_error agree(const call_stamp& call, remote_error own = {});

  /// As protocol::give_up.
  void give_up(const std::string& reason);

  void send(const message_cells& load, envelope to);
  void receive(const message_cells& load, envelope from);
  /// The access reads at the root, and writes elsewhere.
  void broadcast(const message_cells& load, const call_stamp& call, int root);
  /// `which` tells apart those of one call.
  void all_reduce(const message_cells& load, const call_stamp& call, std::uint64_t which,
                  byte_combiner combine);

  /// Collective. It waits for its tasks.
  /// Returns whether any rank gave true.
  bool close(bool own = false);

private:
  /// An array's region, with a peer, a channel and a direction.
  using route = std::tuple<const array_handle*, indices, indices, int, std::uint64_t, access_mode>;

  /// While a copy of it lives, close() waits.
  std::shared_ptr<void> keep_open();
  /// A gapless array on the device that MPI is to have the load from or bring it to, if it does.
  std::optional<message_cells> staging_for(const message_cells& load, const envelope& cover);
  void start_send(const envelope& to, const std::shared_ptr<lent_cells>& cells, bool is_on_device);
  void submit_tree(message_cells load, std::string_view name, tree_walk walk);

  engine& core_;
  const int self_;
  const int size_;
  const bool reports_peers_;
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
