// A load first checks all that it can, on every rank. Then host tasks read each piece: straight
// into the array for a host, and window by window through buffers for a device.
#include <deque>
#include <placid/hdf5.hpp>

#include "bindings/untyped.hpp"
#include "caller/waits.hpp"
#include "geometry/partition.hpp"
#include "hdf5/file_call.hpp"
#include "hdf5/file_reader.hpp"
#include "hdf5/file_tasks.hpp"
#include "hdf5/partial_file.hpp"
#include "hdf5/save_queue.hpp"
#include "hdf5/windows.hpp"
#include "places/place_ranks.hpp"

namespace placid::detail {

namespace {

/// No rank may open the file until the first has seen every save to it end.
void finish_saves_to(engine& core, const file_call& call, const std::filesystem::path& file) {
  const std::shared_ptr<save_queue> queue = save_queue::of(core);
  const std::scoped_lock held(queue->in_use);
  core.entry->agree(call.text(), {}, [&] {
    const std::filesystem::path target = call.attempt({}, [&] { return target_of(file); });
    queue->wait_for_saves_to(target);
    queue->report_failure(&target);
  });
}

/// Throws as a task over that grid would.
void check_split(engine& core, const partitioner& split, const exec_place_grid& grid,
                 const named_array& array) {
  struct no_work {
    void run_on_host(const std::byte* /*views*/) const {}
    void run_on_device(const std::byte* /*views*/, stream /*order*/) const {}
  } body;
  core.entry->check_for_recording({.has_parts = true,
                                   .place = grid,
                                   .name = "load",
                                   .range = cells_of(array),
                                   .rank = array.rank,
                                   .split = &split,
                                   .forms = &untyped_forms<no_work>(true, true),
                                   .body = &body});
}

/// The tasks of one load that have failed.
struct failed_reads {
  std::mutex lock;
  std::vector<serial_number> tasks;
};

class loading {
public:
  loading(runtime& rt, const std::filesystem::path& file, std::span<const hdf5::dataset> arrays)
      : rt_(rt), file_(file), arrays_(arrays) {}

  hdf5::attributes run(const partitioner& split, const exec_place& grid) {
    finish_saves_to(core_, *call_, file_);
    core_.entry->agree(call_->text(), {&window_bytes_, 1}, [&] { prepare(split, grid); });
    for (const dealt_piece& each : pieces_)
      each.place.is_device() ? load_to_device(each)
                             : read(each, each.cells, target(each.dataset, each.cells));
    core_.entry->agree(call_->text(), {}, [this] { finish(); });
    return values_;
  }

private:
  struct dealt_piece {
    std::size_t dataset;
    region cells;
    exec_place place;
  };

  [[nodiscard]] bool is_own(const dealt_piece& part) const {
    const int rank = place_ranks::of(part.place);
    return rank == every_rank || rank == core_.entry->position().self;
  }

  [[nodiscard]] access_data target(std::size_t dataset, const region& cells) const {
    return {arrays_[dataset].cells.array, access_mode::overwrite, cells};
  }

  /// A scalar has no pieces, so every host reads it.
  void deal(std::size_t dataset, const partitioner& split, const exec_place_grid& grid) {
    const named_array& array = arrays_[dataset];
    const region cells = cells_of(array);
    if (array.rank == 0) return pieces_.push_back({dataset, cells, exec_place::host()});
    check_split(core_, split, grid, array);
    if (is_empty(cells)) return;
    partition(split, cells, array.rank, grid.extents(), grid.rank())
        .for_each_piece(cells, [&](std::size_t place, const region& part) {
          pieces_.push_back({dataset, part, grid[place]});
        });
  }

  /// All that can refuse the call.
  void prepare(const partitioner& split, const exec_place& grid) {
    window_bytes_ = window_bytes_for(core_);
    const file_reader file = call_->attempt({}, [&] { return file_reader(file_); });
    values_ = file.values();
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      call_->attempt(i, [&] {
        check_use(core_, arrays_[i], access_mode::overwrite);
        deal(i, split, grid.as_grid());
        const hdf5_turn turn;
        readers_.push_back(std::make_shared<const dataset_reader>(file, arrays_[i]));
      });
    }
    for (const dealt_piece& each : pieces_) {
      if (is_own(each))
        call_->attempt(each.dataset, [&] { readers_[each.dataset]->try_reading(each.cells); });
    }
  }

  /// `into` has the shape of `cells`.
  void read(const dealt_piece& part, const region& cells, const access_data& into) {
    const auto body = [call = call_, failed = failed_, reader = readers_[part.dataset],
                       dataset = part.dataset, cells](layout to) {
      scope_exit note_failure([&] {
        const std::scoped_lock held(failed->lock);
        failed->tasks.push_back(body_scope::current()->op().serial);
      });
      to.box = cells;
      call->attempt(dataset, [&] { reader->read(cells, to); });
      note_failure.dismiss();
    };
    submit_host_task(rt_, host_of(core_, place_ranks::of(part.place)), "load",
                     arrays_[part.dataset], {into}, body);
  }

  /// A window that cannot fit its device stays at the host, as if it had been evicted.
  [[nodiscard]] data_place place_for(const dealt_piece& part, std::size_t bytes) const {
    if (!is_own(part)) return data_place::host();
    const int device = device_ordinal(part.place);
    const session locked(core_, session::within_step);
    const bool fits = locked->calls.builder.budgets.surely_fits(place_id::device(device),
                                                                round_up(bytes, block_alignment));
    return fits ? data_place::device(device) : data_place::host();
  }

  void load_to_device(const dealt_piece& part) {
    constexpr std::size_t most_buffers = 3;
    const named_array& array = arrays_[part.dataset];
    for (const region& window : windows_of(part.cells, array.elements.bytes, window_bytes_)) {
      const access_data buffer = make_buffer(core_, array, window);
      read(part, window, buffer);
      submit_copy(rt_, buffer,
                  placed_at(target(part.dataset, window),
                            place_for(part, volume(window) * array.elements.bytes)));
      if (is_own(part)) buffers_.push_back(buffer);
      if (buffers_.size() <= most_buffers) continue;
      wait_for_users(core_, buffers_.front(), false);
      buffers_.pop_front();
    }
  }

  /// The load throws one failure, however many of its tasks have failed.
  void finish() {
    for (const named_array& each : arrays_) wait_for_users(core_, each.cells, false);
    core_.failures().throw_if_faulted();
    std::exception_ptr first;
    for (const serial_number task : failed_->tasks) {
      try {
        core_.failures().report(task);
      } catch (const task_error&) {
        if (!first) first = std::current_exception();
      }
    }
    if (first) std::rethrow_exception(first);
  }

  runtime& rt_;
  const std::filesystem::path& file_;
  std::span<const hdf5::dataset> arrays_;
  engine& core_ = engine_for(rt_, "hdf5::load()");
  const std::shared_ptr<const file_call> call_ =
      std::make_shared<file_call>(file_call::direction::load, file_, arrays_);
  const std::shared_ptr<failed_reads> failed_ = std::make_shared<failed_reads>();

  hdf5::attributes values_;
  std::uint64_t window_bytes_ = 0;
  std::vector<std::shared_ptr<const dataset_reader>> readers_;
  std::vector<dealt_piece> pieces_;
  std::deque<access_data> buffers_;  // this rank's, which may still be in use
};

}  // namespace

}  // namespace placid::detail

namespace placid::hdf5 {

using namespace detail;

attributes load(runtime& rt, const partitioner& split, const exec_place& grid,
                const std::filesystem::path& file, const std::vector<dataset>& arrays) {
  return loading(rt, file, arrays).run(split, grid);
}

attributes load(runtime& rt, const exec_place& grid, const std::filesystem::path& file,
                const std::vector<dataset>& arrays) {
  return load(rt, blocked{}, grid, file, arrays);
}

attributes load(runtime& rt, const std::filesystem::path& file,
                const std::vector<dataset>& arrays) {
  const engine& core = engine_for(rt, "hdf5::load()");
  std::vector<exec_place> hosts(core.entry->position().count);
  for (std::size_t rank = 0; rank < hosts.size(); ++rank)
    hosts[rank] = host_of(core, static_cast<int>(rank));
  return load(rt, exec_place_grid(std::move(hosts)), file, arrays);
}

std::vector<index_t> extents_of(runtime& rt, const std::filesystem::path& file,
                                const std::string& name) {
  engine& core = engine_for(rt, "hdf5::extents_of()");
  const file_call call(file_call::direction::load, file, std::vector{name});
  finish_saves_to(core, call, file);
  std::vector<index_t> extents;
  core.entry->agree(call.text(), {}, [&] {
    extents = call.attempt({}, [&] { return file_reader(file).extents_of(name); });
  });
  return extents;
}

}  // namespace placid::hdf5
