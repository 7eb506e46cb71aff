// Checks and numbers the messages that a program writes itself.
#include <placid/mpi.hpp>

#include "api/runtime_core.hpp"
#include "base/text.hpp"
#include "caller/waits.hpp"
#include "ranks/messages/messenger.hpp"
#include "submit/submit.hpp"

namespace placid::detail::across {

class communicator_state {
public:
  communicator_state(engine& core, own_communicator over)
      : core_(core.shared_from_this()), mail_(core, std::move(over), true) {}
  communicator_state(const communicator_state&) = delete;
  communicator_state& operator=(const communicator_state&) = delete;
  ~communicator_state() { close(); }

  messenger& mail() { return mail_; }
  [[nodiscard]] bool is_inherited() const { return core_->is_inherited(); }

  /// Throws usage_error. The access is taken to have this mode.
  message_cells check(const char* verb, access_data access, access_mode mode, int peer) {
    require_not_recording(*core_, verb);
    mail_.throw_if_broken();
    const session locked(*core_);
    step_builder& builder = begin_checks(locked, verb, {}, {});
    const call_checks& checks = builder.checks;
    if (is_closed_) checks.refuse("comes after MPI_Finalize");
    if (peer < 0 || peer >= mail_.size())
      checks.refuse(concat("names rank ", peer, ", but the ranks are 0 to ", mail_.size() - 1));
    if (access.mode == access_mode::scratch) checks.refuse("cannot take scratch");
    checks.check_handle(access.array.get());
    const array_shape& shape = access.array->state->shape;
    if (shape.is_token()) checks.refuse("cannot take a token");
    access.mode = mode;
    return {access, shape, builder.check_access(access)};
  }

  /// Of the next message in this direction. Calls in the ledger have the lower channels.
  envelope next_cover(int peer, int tag, access_mode direction) {
    const std::scoped_lock held(lock_);
    return {peer, (std::uint64_t{1} << 63) + static_cast<std::uint32_t>(tag),
            counts_[{peer, tag, direction}]++};
  }

  call_stamp note(const std::string& call, const contents& holds) {
    return mail_.note(fingerprint() << call << holds.bytes << holds.element_bytes, [&] {
      return concat(call, " of ", holds.bytes / holds.element_bytes, " cells of ",
                    holds.element_bytes, " bytes");
    });
  }

private:
  void close() {
    if (!is_closed_.exchange(true)) mail_.close();
  }

  const std::shared_ptr<engine> core_;
  messenger mail_;
  std::mutex lock_;
  std::map<std::tuple<int, int, access_mode>, std::uint64_t> counts_;
  std::atomic<bool> is_closed_{false};
  before_finalize on_finalize_{[this] { close(); }};
};

}  // namespace placid::detail::across

namespace placid::mpi {

using detail::access_mode;
using detail::across::message_cells;

communicator::communicator(placid::runtime& tasks, MPI_Comm ranks) {
  detail::engine& owner = detail::runtime_core::of(tasks);
  if (owner.entry->has_ranks())
    throw usage_error(
        "a communicator needs an ordinary runtime: an mpi::runtime sends its own messages");
  core_ = std::make_unique<detail::across::communicator_state>(
      owner, detail::across::own_communicator(ranks));
}

communicator::communicator(communicator&& other) noexcept = default;
communicator& communicator::operator=(communicator&& other) noexcept = default;
communicator::~communicator() {
  // A forked child has no thread to end it with.
  if (core_ && core_->is_inherited()) std::ignore = core_.release();
}

detail::across::communicator_state& communicator::core() const {
  if (!core_) throw usage_error("this communicator has been moved from");
  return *core_;
}

int communicator::rank() const {
  return core().mail().rank();
}

int communicator::size() const {
  return core().mail().size();
}

std::size_t communicator::bytes_sent() const {
  return core().mail().bytes_sent();
}

void communicator::submit_send(const detail::access_data& cells, int to, int tag) {
  if (to == MPI_PROC_NULL) return;
  const message_cells load = core().check("send", cells, access_mode::read, to);
  core().mail().send(load, core().next_cover(to, tag, access_mode::read));
}

void communicator::submit_receive(const detail::access_data& cells, int from, int tag) {
  if (from == MPI_PROC_NULL) return;
  if (from == MPI_ANY_SOURCE || tag == MPI_ANY_TAG)
    throw usage_error("receive needs one rank and one tag, not MPI_ANY_SOURCE or MPI_ANY_TAG");
  const message_cells load = core().check("receive", cells, access_mode::overwrite, from);
  core().mail().receive(load, core().next_cover(from, tag, access_mode::overwrite));
}

void communicator::submit_broadcast(const detail::access_data& cells, int root) {
  const message_cells load = core().check(
      "broadcast", cells, root == rank() ? access_mode::read : access_mode::overwrite, root);
  core().mail().broadcast(
      load, core().note("a broadcast from rank " + std::to_string(root), load.holds), root);
}

void communicator::submit_all_reduce(const detail::access_data& cells, int code,
                                     detail::byte_combiner combine) {
  constexpr std::array names{"an all-reduce", "a sum", "a product", "a minimum", "a maximum"};
  if (!detail::is_reading(cells.mode))
    throw usage_error("all_reduce reads its cells, so it needs rw()");
  const message_cells load = core().check("all_reduce", cells, access_mode::read_write, rank());
  core().mail().all_reduce(load, core().note(names.at(code + 1), load.holds), 0,
                           std::move(combine));
}

}  // namespace placid::mpi
