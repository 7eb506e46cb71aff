// Where data lives and where tasks run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <placid/partitioner.hpp>
#include <placid/stream.hpp>
#include <string>
#include <vector>

namespace placid {

class data_place;
class data_place_extension;
class exec_place_grid;
class green_context;
class runtime;

namespace detail {
struct composite_state;
struct place_ranks;
}  // namespace detail

class exec_place {
public:
  /// The host.
  exec_place() = default;

  static exec_place host() { return {}; }
  /// Device -1 is the host. Throws usage_error below that.
  static exec_place device(int ordinal = 0);
  /// Leaves the choice to the runtime's placement policy.
  static exec_place device_auto() { return exec_place(automatic); }
  /// The extension's device, or the host, with the extension's stream and memory.
  static exec_place from_extension(std::shared_ptr<const data_place_extension> extension);
  static exec_place green_ctx(const green_context& context);

  [[nodiscard]] bool is_host() const { return ordinal_ == -1; }
  [[nodiscard]] bool is_device() const { return ordinal_ >= 0; }
  [[nodiscard]] bool is_device_auto() const { return ordinal_ == automatic; }
  [[nodiscard]] bool is_grid() const { return ordinal_ == several; }
  [[nodiscard]] bool has_extension() const { return state_ != nullptr && !is_grid(); }

  /// Null unless has_extension().
  [[nodiscard]] std::shared_ptr<const data_place_extension> get_extension() const;
  /// One place gives a grid of one.
  [[nodiscard]] exec_place_grid as_grid() const;
  /// Where a task that runs here keeps its data, unless an access says otherwise.
  [[nodiscard]] data_place affine_data_place() const;
  [[nodiscard]] std::string to_string() const;

  friend bool operator==(const exec_place& a, const exec_place& b);
  friend int device_ordinal(const exec_place& place);

protected:
  static constexpr int automatic = -2;
  static constexpr int several = -3;

  explicit exec_place(int ordinal, std::shared_ptr<const void> state = {})
      : ordinal_(ordinal), state_(std::move(state)) {}

  [[nodiscard]] const void* state() const { return state_.get(); }

private:
  friend struct std::hash<exec_place>;
  friend struct detail::place_ranks;

  int ordinal_ = -1;
  int process_ = -1;                   // its MPI rank, if it names one
  std::shared_ptr<const void> state_;  // an extension, or a grid_state
};

/// Places in a row-major array of rank 1 to 4. A place may appear more than once.
class exec_place_grid : public exec_place {
public:
  /// Of rank 1. Throws usage_error for no places, a grid or device_auto() among them.
  explicit exec_place_grid(std::vector<exec_place> places);
  exec_place_grid(std::initializer_list<exec_place> places)
      : exec_place_grid(std::vector(places)) {}

  /// The same places in another shape. Throws usage_error unless the extents multiply to size().
  template <class... I>
    requires(sizeof...(I) >= 1 && sizeof...(I) <= detail::max_rank &&
             (std::is_integral_v<I> && ...))
  [[nodiscard]] exec_place_grid reshape(I... extents) const {
    return reshaped({static_cast<index_t>(extents)...});
  }

  [[nodiscard]] std::size_t size() const { return places().size(); }
  [[nodiscard]] int rank() const;
  /// 1 beyond the rank.
  [[nodiscard]] const coordinates& extents() const;
  [[nodiscard]] const std::vector<exec_place>& places() const;
  /// Throws usage_error past the end.
  const exec_place& operator[](std::size_t index) const;

private:
  friend class exec_place;

  explicit exec_place_grid(std::shared_ptr<const void> shared)
      : exec_place(several, std::move(shared)) {}

  [[nodiscard]] exec_place_grid reshaped(std::initializer_list<index_t> extents) const;
};

class data_place {
public:
  /// The invalid place.
  data_place() = default;

  static data_place invalid() { return {}; }
  static data_place host() { return {kind::memory, -1}; }
  static data_place managed() { return {kind::memory, -2}; }
  /// Wherever the task runs.
  static data_place affine() { return {kind::affine, 0}; }
  /// Where the task runs. For a fill, copy, prefetch or migration, the placement policy chooses.
  static data_place device_auto() { return {kind::automatic, 0}; }
  /// Device -1 is the host and -2 is managed memory. Throws usage_error below that.
  static data_place device(int ordinal = 0);
  /// In a stream body, the task's device; elsewhere the thread's CUDA device, or device 0.
  static data_place current_device();
  /// One range of addresses. Each page is at the place that `split` gives most of its bytes to.
  static data_place composite(const partitioner& split, const exec_place& grid);
  /// Throws usage_error for null.
  static data_place from_extension(std::shared_ptr<const data_place_extension> extension);
  static data_place green_ctx(const green_context& context);

  [[nodiscard]] bool is_invalid() const { return kind_ == kind::invalid; }
  [[nodiscard]] bool is_host() const { return kind_ == kind::memory && ordinal_ == -1; }
  [[nodiscard]] bool is_managed() const { return kind_ == kind::memory && ordinal_ == -2; }
  [[nodiscard]] bool is_device() const { return kind_ == kind::memory && ordinal_ >= 0; }
  [[nodiscard]] bool is_affine() const { return kind_ == kind::affine; }
  [[nodiscard]] bool is_device_auto() const { return kind_ == kind::automatic; }
  [[nodiscard]] bool is_composite() const { return kind_ == kind::composite; }
  [[nodiscard]] bool is_extension() const { return kind_ == kind::extension; }
  [[nodiscard]] bool has_extension() const { return is_extension(); }

  // These two throw usage_error unless is_composite().
  [[nodiscard]] const exec_place_grid& get_grid() const;
  [[nodiscard]] const partitioner& get_partitioner() const;
  /// Null unless is_extension().
  [[nodiscard]] std::shared_ptr<const data_place_extension> get_extension() const;

  [[nodiscard]] std::string to_string() const;

  /// The host for host and managed memory, and its grid for a composite. Throws usage_error for
  /// invalid() and affine().
  [[nodiscard]] exec_place get_affine_exec_place() const;

  /// A stream of `owner` for copies to this place; no stream on a machine without devices.
  [[nodiscard]] stream get_data_stream(runtime& owner) const;

  /// Raw memory on the machine that PLACID_MACHINE names; null for no bytes. Device memory is
  /// ordered on `order` if one is given, and ready at once otherwise. Throws usage_error for a
  /// kind that cannot allocate, out_of_memory or device_error.
  [[nodiscard]] void* allocate(std::size_t bytes, stream order = {}) const;
  void deallocate(void* pointer, std::size_t bytes, stream order = {}) const;
  [[nodiscard]] bool allocation_is_stream_ordered() const;

  /// cuMemCreate on a device or the host; the caller releases the handle. Returns the driver's
  /// code, which is CUDA_ERROR_NOT_SUPPORTED for other kinds and without a driver.
  int mem_create(unsigned long long* handle, std::size_t bytes) const;

  friend bool operator==(const data_place& a, const data_place& b) {
    return a.kind_ == b.kind_ && a.ordinal_ == b.ordinal_ &&
           (a.state_ == b.state_ || a.has_equal_state(b));
  }
  friend int device_ordinal(const data_place& place);

private:
  friend struct std::hash<data_place>;
  enum class kind : std::uint8_t { invalid, memory, affine, automatic, composite, extension };

  data_place(kind what, int ordinal, std::shared_ptr<const void> state = {})
      : kind_(what), ordinal_(ordinal), state_(std::move(state)) {}

  [[nodiscard]] const detail::composite_state& as_composite(const char* call) const;
  [[nodiscard]] bool has_equal_state(const data_place& other) const;

  kind kind_ = kind::invalid;
  int ordinal_ = 0;
  std::shared_ptr<const void> state_;  // an extension, or a composite_state
};

/// The device's number, -1 for the host or -2 for managed memory. Else throws usage_error.
int device_ordinal(const data_place& place);
int device_ordinal(const exec_place& place);

/// 0 for managed memory, 1 for the host, n + 2 for device n. Else throws usage_error.
std::size_t to_index(const data_place& place);

}  // namespace placid

template <>
struct std::hash<placid::data_place> {
  std::size_t operator()(const placid::data_place& place) const;
};

template <>
struct std::hash<placid::exec_place> {
  std::size_t operator()(const placid::exec_place& place) const;
};
