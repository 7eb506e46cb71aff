// MPI's non-blocking calls, for any number of bytes, with a function to call when each is over.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ranks/messages/process.hpp"

namespace placid::detail::across {

/// For one thread. Each method ends all ranks if MPI fails.
class wire {
public:
  using callback = std::function<void()>;

  /// Messages with this tag need no receive().
  static constexpr int header_tag = 0;

  struct incoming {
    int peer;
    std::vector<std::byte> bytes;
  };

  explicit wire(own_communicator over);

  [[nodiscard]] int most_tag() const { return most_tag_; }

  /// The send completes only once the peer has begun to receive it.
  void send(int peer, int tag, std::span<const std::byte> bytes, callback done);
  void receive(int peer, int tag, std::span<std::byte> into, callback done);
  void barrier(callback done);

  /// Calls the callbacks of what is over, and returns whether there was any.
  bool poll();
  std::optional<incoming> take_header();
  [[nodiscard]] bool is_idle() const { return requests_.empty(); }

  [[nodiscard]] const own_communicator& ranks() const { return communicator_; }

private:
  MPI_Request* add(const std::shared_ptr<callback>& done);

  own_communicator communicator_;
  int most_tag_ = 32767;
  std::vector<MPI_Request> requests_;
  std::vector<std::shared_ptr<callback>> callbacks_;  // the chunks of one message share theirs
  std::vector<int> finished_;
  std::vector<MPI_Status> statuses_;
};

}  // namespace placid::detail::across
