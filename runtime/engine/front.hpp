// The calls whose meaning depends on whether the program runs on several ranks.
#pragma once

#include <functional>
#include <memory>
#include <placid/runtime.hpp>
#include <vector>

#include "arrays/array_handle.hpp"

namespace placid::detail {

/// Where the steps of a recorded call would run.
struct call_places {
  std::vector<place_id> processors;
  bool may_vary = false;  // from one replay to the next
};

struct rank_position {
  int self = 0;
  int count = 1;
};

/// Each engine has one. `local_front` makes the calls in this process, and the coordinator of an
/// mpi::runtime gives that its rank's share of them. None is made with the engine's lock held,
/// unless it says so.
class front : immovable {
public:
  virtual ~front() = default;

  [[nodiscard]] virtual bool has_ranks() const = 0;
  [[nodiscard]] virtual rank_position position() const = 0;
  [[nodiscard]] virtual std::string describe() const = 0;
  [[nodiscard]] virtual exec_place_grid all_devices() const = 0;

  virtual void submit(const call_view& call, const submit_context& context) = 0;
  /// Makes the checks that do not depend on when the call runs.
  virtual call_places check_for_recording(const call_view& call) = 0;
  virtual void run_on(stream order, const std::function<void()>& tasks) = 0;
  virtual void release_captured(stream last) = 0;

  virtual std::shared_ptr<array_handle> make_array(const array_description& description) = 0;
  virtual void resize(array_handle& array, index_t length) = 0;
  virtual void follow_producer(array_handle& array, stream producer) = 0;
  virtual void detach(array_handle& array, const stream* order) = 0;

  virtual void wait(bool hands_back) = 0;
  virtual void hand_back(array_handle& array) = 0;
  virtual guard_pointer acquire(const access_data& access, std::byte* packed_view,
                                const stream* order) = 0;
  virtual void read_value(const access_data& scalar, std::span<std::byte> value) = 0;

  /// Calls `local` on every rank, and then makes each number the least that any rank has there. If
  /// `local` throws on one rank, this throws on all. `call` says what the ranks must all be doing.
  virtual void agree(const std::string& call, std::span<std::uint64_t> least,
                     const std::function<void()>& local) = 0;

  /// Whether other ranks have cells that its adopted memory needs. The engine's lock is held.
  [[nodiscard]] virtual bool has_parts_elsewhere(const array_handle& array) const = 0;
  /// Before the engine closes.
  virtual void close() noexcept = 0;
};

}  // namespace placid::detail
