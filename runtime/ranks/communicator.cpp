// Checks and numbers the messages that a program writes itself.
#include <placid/mpi.hpp>

#include "api/runtime_core.hpp"
#include "base/text.hpp"
#include "caller/waits.hpp"
#include "ranks/messages/messenger.hpp"
#include "submit/submit.hpp"

namespace placid::detail::across {

class communicator_state : immovable {
public:
  communicator_state(engine& core, own_communicator over)
      : core_(core.shared_from_this()), transport_(core, std::move(over), true) {}
  ~communicator_state() { close(); }

  messenger& transport() { return transport_; }
  [[nodiscard]] bool is_inherited() const { return core_->is_inherited(); }

  /// Checks a message's access, with `mode` in place of its own. Throws usage_error.
  message_cells check(const char* verb, access_data access, access_mode mode, int peer) {
    require_not_recording(*core_, verb);
    transport_.throw_if_broken();
    const session locked(*core_);
    step_builder& builder = begin_checks(locked, verb, {}, {});
    const call_checks& checks = builder.checks;
    if (is_closed_) checks.refuse("comes after MPI_Finalize");
    if (peer < 0 || peer >= transport_.size())
      checks.refuse(
          concat("names rank ", peer, ", but the ranks are 0 to ", transport_.size() - 1));
    if (access.mode == access_mode::scratch) checks.refuse("cannot take scratch");
    checks.check_handle(access.array.get());
    const array_shape& shape = access.array->state->shape;
    if (shape.is_token()) checks.refuse("cannot take a token");
    access.mode = mode;
    return {access, shape, builder.check_access(access)};
  }

  /// The envelope of the next message to or from `peer`. Its channel is above those of the calls in
  /// the call hash log.
  envelope next_envelope(int peer, int tag, access_mode direction) {
    const std::scoped_lock held(lock_);
    return {peer, (std::uint64_t{1} << 63) + static_cast<std::uint32_t>(tag),
            counts_[{peer, tag, direction}]++};
  }

  call_stamp note(const std::string& call, const contents& holds) {
    return transport_.note(fingerprint() << call << holds.bytes << holds.element_bytes, [&] {
      return concat(call, " of ", holds.bytes / holds.element_bytes, " cells of ",
                    holds.element_bytes, " bytes");
    });
  }

private:
  void close() {
    if (!is_closed_.exchange(true)) transport_.close();
  }

  const std::shared_ptr<engine> core_;
  messenger transport_;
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
  // A forked child has no progress thread, so it cannot close the state and leaks it.
  if (core_ && core_->is_inherited()) std::ignore = core_.release();
}

detail::across::communicator_state& communicator::core() const {
  if (!core_) throw usage_error("this communicator has been moved from");
  return *core_;
}

int communicator::rank() const {
  return core().transport().rank();
}

int communicator::size() const {
  return core().transport().size();
}

std::size_t communicator::bytes_sent() const {
  return core().transport().bytes_sent();
}

void communicator::submit_send(const detail::access_data& cells, int to, int tag) {
  if (to == MPI_PROC_NULL) return;
  const message_cells message = core().check("send", cells, access_mode::read, to);
  core().transport().send(message, core().next_envelope(to, tag, access_mode::read));
}

void communicator::submit_receive(const detail::access_data& cells, int from, int tag) {
  if (from == MPI_PROC_NULL) return;
  if (from == MPI_ANY_SOURCE || tag == MPI_ANY_TAG)
    throw usage_error("receive needs one rank and one tag, not MPI_ANY_SOURCE or MPI_ANY_TAG");
  const message_cells message = core().check("receive", cells, access_mode::overwrite, from);
  core().transport().receive(message, core().next_envelope(from, tag, access_mode::overwrite));
}

void communicator::submit_broadcast(const detail::access_data& cells, int root) {
  const message_cells message = core().check(
      "broadcast", cells, root == rank() ? access_mode::read : access_mode::overwrite, root);
  core().transport().broadcast(
      message, core().note("a broadcast from rank " + std::to_string(root), message.holds), root);
}

void communicator::submit_all_reduce(const detail::access_data& cells, int code,
                                     detail::byte_combiner combine) {
  constexpr std::array names{"an all-reduce", "a sum", "a product", "a minimum", "a maximum"};
  if (!detail::is_reading(cells.mode))
    throw usage_error("all_reduce reads its cells, so it needs rw()");
  const message_cells message = core().check("all_reduce", cells, access_mode::read_write, rank());
  core().transport().all_reduce(message, core().note(names.at(code + 1), message.holds), 0,
                                std::move(combine));
}

}  // namespace placid::mpi
