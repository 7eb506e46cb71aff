// The front of a runtime over MPI ranks: every rank makes each call, and does its share.
#pragma once

#include <mutex>

#include "api/local_front.hpp"
#include "ranks/rank_context.hpp"

namespace placid::detail::across {

class coordinator final : public local_front {
public:
  /// Collective. For a dry run on a machine that skips bodies, `all` may have more ranks than
  /// `over`.
  coordinator(engine& core, own_communicator over, rank_table all);

  [[nodiscard]] const rank_table& ranks() const { return all_; }
  [[nodiscard]] std::size_t bytes_sent() const { return transport_.bytes_sent(); }

  [[nodiscard]] bool has_ranks() const override { return true; }
  [[nodiscard]] rank_position position() const override { return {all_.self, all_.size()}; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] exec_place_grid all_devices() const override { return all_devices_; }

  std::shared_ptr<array_handle> make_array(const array_description& description) override;
  void submit(const call_view& call, const submit_context& context) override;
  call_places check_for_recording(const call_view& call) override;
  void resize(array_handle& array, index_t length) override;
  void follow_producer(array_handle& array, stream producer) override;

  // Each of these ends with an agreement, so that all ranks return or all throw.
  void wait(bool hands_back) override;
  void hand_back(array_handle& array) override;
  guard_pointer acquire(const access_data& access, std::byte* packed_view,
                        const stream* order) override;
  void read_value(const access_data& scalar, std::span<std::byte> value) override;
  void detach(array_handle& array, const stream* order) override;
  void agree(const std::string& call, std::span<std::uint64_t> least,
             const std::function<void()>& local) override;
  [[nodiscard]] bool has_parts_elsewhere(const array_handle& array) const override;
  void close() noexcept override;

private:
  using call_lock = std::unique_lock<std::recursive_mutex>;

  /// Throws usage_error if the call cannot be made now, or from here.
  call_lock begin(const char* call, bool may_be_recorded = false);

  void close_ranks();
  /// As agree(), for a call that is in the log already.
  void collectively(const call_stamp& call, const std::function<void()>& local,
                    std::span<std::uint64_t> least = {});
  /// Checks an acquire() or get(), and brings every rank the values that it needs.
  std::pair<call_stamp, region> fetch_for_caller(const char* verb, const access_data& access);
  /// Brings every rank the sound cells of an adopted array that is about to be handed back.
  void gather_adopted(array_handle& array, transfer_reason reason);
  /// The same for all that are lent. Returns whether there were any.
  bool gather_lent(transfer_reason reason);
  void hand_back_all();
  /// Tells every rank if one has a failure that no call has thrown.
  void share_unreported();

  engine& core_;
  const rank_table all_;
  const exec_place_grid all_devices_;
  messenger transport_;
  rank_context context_{core_, all_, transport_, session(core_)->lists.pool};

  std::recursive_mutex lock_;
  std::uint64_t arrays_made_ = 0;
  bool is_closed_ = false;
  std::optional<before_finalize> on_finalize_;
};

}  // namespace placid::detail::across
