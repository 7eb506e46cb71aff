// A save copies each window to a buffer at the host, so later tasks wait for that copy and not for
// the disk. Each rank writes a stretch of every dataset, and then the first rank renames the file.
#include <placid/hdf5.hpp>
#include <random>

#include "call/call_kinds.hpp"
#include "hdf5/file_header.hpp"
#include "hdf5/file_tasks.hpp"
#include "hdf5/file_writer.hpp"
#include "hdf5/save_queue.hpp"
#include "hdf5/stored_array.hpp"
#include "hdf5/windows.hpp"
#include "submit/submit.hpp"

namespace placid::detail {

namespace {

struct dealt_window {
  std::size_t dataset;
  region cells;
  int rank;  // which writes it
};

class saving {
public:
  saving(runtime& rt, const std::filesystem::path& file, std::span<const hdf5::dataset> arrays)
      : rt_(rt), file_(file), arrays_(arrays) {}

  void run(const hdf5::attributes& values) {
    const std::scoped_lock held(queue_->in_use);
    core_.entry->agree(call_.text(), agreed_, [&] { prepare(values); });
    if (ranks_.self != 0) make_writer();
    for (int rank = 0; rank < ranks_.count; ++rank)
      tokens_.push_back(rt_.token().named(file_.string()));
    const std::vector<dealt_window> windows = deal_windows();
    for (const dealt_window& each : windows) {
      if (each.rank == ranks_.self) writer_->expect_window(each.dataset);
    }
    for (const dealt_window& each : windows) submit_window(each);
    submit_end();
    // A loop that never waits must hear of a failed save, but that should not cost it this one too.
    core_.entry->agree(call_.text(), {}, [this] { queue_->report_failure(); });
  }

private:
  /// The positions in `agreed_`. Only the first rank gives the stamp, and each dataset's offset.
  enum agreed_number : std::uint8_t { window_bytes, stamp, first_offset };

  void make_writer() {
    writer_ = std::make_shared<file_writer>(call_, target_, agreed_[stamp], arrays_.size());
  }

  /// All that can refuse the call.
  void prepare(const hdf5::attributes& values) {
    for (std::size_t i = 0; i < arrays_.size(); ++i)
      call_.attempt(i, [&] { check_use(core_, arrays_[i], access_mode::read); });
    target_ = call_.attempt({}, [&] { return target_of(file_); });
    agreed_[window_bytes] = window_bytes_for(core_);
    if (ranks_.self != 0) return;

    const file_header header(call_, arrays_, values);
    queue_->wait_for_saves_to(target_);
    queue_->make_room_for_save();
    std::random_device entropy;
    agreed_[stamp] = std::uniform_int_distribution<std::uint64_t>()(entropy);
    std::ranges::copy(header.offsets, agreed_.begin() + first_offset);
    make_writer();
    writer_->begin(header);
  }

  /// The ranks take turns, so that none has to wait for memory before the others can start.
  [[nodiscard]] std::vector<dealt_window> deal_windows() const {
    std::vector<dealt_window> dealt;
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      const std::vector<std::vector<region>> shares = windows_by_writer(
          cells_of(arrays_[i]), arrays_[i].elements.bytes, agreed_[window_bytes], ranks_.count);
      const std::size_t turns = std::ranges::max(shares, {}, &std::vector<region>::size).size();
      for (std::size_t turn = 0; turn < turns; ++turn) {
        for (int rank = 0; rank < std::ssize(shares); ++rank) {
          if (turn < shares[rank].size()) dealt.push_back({i, shares[rank][turn], rank});
        }
      }
    }
    return dealt;
  }

  void submit_window(const dealt_window& window) {
    const named_array& array = arrays_[window.dataset];
    const std::size_t bytes = volume(window.cells) * array.elements.bytes;
    const std::uint64_t offset =
        agreed_[first_offset + window.dataset] +
        as_in_files(cells_of(array), array.elements.bytes).offset_of(window.cells.lo);
    const access_data buffer = make_buffer(core_, array, window.cells);
    // The buffer is kept until it is written. Freed memory that is still in use would soon make
    // submission wait.
    std::shared_ptr<void> keeper;
    if (window.rank == ranks_.self) {
      keeper = queue_->admit_window(buffer.array, bytes);
      // So that the parts from all ranks arrive in one copy.
      if (ranks_.count > 1) submit(core_, built_in_call(call_kind::prefetch, buffer).view());
    }
    submit_copy(rt_, {array.cells.array, access_mode::read, window.cells}, buffer);
    auto write = [&disk = queue_->disk, writer = writer_, dataset = window.dataset, offset, bytes,
                  kept = std::move(keeper)](const layout& cells) mutable {
      disk.finish_task_with(
          [writer, dataset, offset, values = std::span(cells.base, bytes), kept = std::move(kept)] {
            writer->write_window(dataset, offset, values);
          });
    };
    submit_host_task(rt_, host_of(core_, window.rank), "save", array,
                     {with_mode(buffer, access_mode::read), tokens_[window.rank].read()},
                     std::move(write));
  }

  /// A write() of a token follows its readers, and runs even if they were skipped.
  void submit_end() {
    disk_thread& disk = queue_->disk;
    const auto outcomes = rt_.create<write_outcome>(ranks_.count).named(file_.string());
    for (int rank = 0; rank < ranks_.count; ++rank) {
      rt_.task(host_of(core_, rank), task_name("flush"), task_priority(file_priority),
               outcomes.overwrite(box<1>(rank, rank + 1)), tokens_[rank].write(),
               [&disk, writer = writer_, rank](view<write_outcome> all) {
                 disk.finish_task_with([writer, &own = all(rank)] { own = writer->finish(); });
               });
    }
    const auto last_task = std::make_shared<std::atomic<serial_number>>(0);
    const auto commit = [&disk, writer = writer_, last_task](view<const write_outcome> all) {
      disk.finish_task_with([writer, last_task, task = body_scope::current()->op().serial,
                             ranks = std::span(all.data(), all.size())] {
        const scope_exit done([&] { *last_task = task; });
        writer->commit(ranks);
      });
    };
    rt_.task(host_of(core_, 0), task_name("save"), task_priority(file_priority), outcomes.read(),
             tokens_.front().write(), commit);
    if (ranks_.self == 0) queue_->add({target_, tokens_.front(), last_task});
  }

  runtime& rt_;
  const std::filesystem::path& file_;
  std::span<const hdf5::dataset> arrays_;
  engine& core_ = engine_for(rt_, "hdf5::save()");
  const rank_position ranks_ = core_.entry->position();
  const file_call call_{file_call::direction::save, file_, arrays_};
  const std::shared_ptr<save_queue> queue_ = save_queue::of(core_);

  std::filesystem::path target_;
  std::vector<std::uint64_t> agreed_ =
      std::vector(first_offset + arrays_.size(), std::numeric_limits<std::uint64_t>::max());
  std::shared_ptr<file_writer> writer_;
  std::vector<logical_token> tokens_;  // one for each rank's tasks
};

}  // namespace

}  // namespace placid::detail

namespace placid::hdf5 {

void save(runtime& rt, const std::filesystem::path& file, const std::vector<dataset>& arrays,
          const attributes& values) {
  detail::saving(rt, file, arrays).run(values);
}

}  // namespace placid::hdf5
