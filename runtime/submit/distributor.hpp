// What stands between a runtime and its engine when the program runs on several ranks.
#pragma once

#include <functional>
#include <memory>
#include <placid/runtime.hpp>

#include "submit/script.hpp"

namespace placid::detail {

/// Each call stands for the engine's of the same name, and gives that this rank's share of it.
/// placid::mpi has the one implementation.
class distributor {
public:
  distributor() = default;
  distributor(const distributor&) = delete;
  distributor& operator=(const distributor&) = delete;
  virtual ~distributor() = default;

  [[nodiscard]] virtual std::string describe() const = 0;
  [[nodiscard]] virtual exec_place_grid all_devices() const = 0;

  virtual std::shared_ptr<array_handle> make_array(const array_description& description) = 0;
  virtual void submit(const task_call& call, bool is_group) = 0;
  virtual void submit(const kept_action& action) = 0;
  virtual void resize(array_handle& array, index_t length) = 0;
  virtual void follow_producer(array_handle& array, stream producer) = 0;
  virtual std::shared_ptr<const script> record(const std::function<void()>& tasks) = 0;
  virtual index_t play(const kept_loop& loop) = 0;

  virtual void wait(bool hands_back) = 0;
  virtual void hand_back(array_handle& array) = 0;
  virtual hold_pointer acquire(const access_data& access, std::byte* packed_view,
                               const stream* order) = 0;
  virtual void read_value(const access_data& scalar, std::span<std::byte> value) = 0;
  virtual void detach(array_handle& array, const stream* order) = 0;

  /// Whether other ranks have cells that its adopted memory needs. The engine's lock is held.
  [[nodiscard]] virtual bool has_parts_elsewhere(const array_handle& array) const = 0;
  /// The engine calls it, before its own.
  virtual void close() noexcept = 0;
};

}  // namespace placid::detail
