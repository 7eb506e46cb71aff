// A place that has some of a GPU's multiprocessors, and one stream on them.
#include "places/green_contexts.hpp"

#include <placid/error.hpp>

#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "driver/scopes.hpp"
#include "places/raw_memory.hpp"

namespace placid::detail {

namespace {

/// The driver does not lock calls on a green context, and a runtime's calls on one stream never
/// overlap: hence the one stream.
class green_place final : public data_place_extension, immovable {
public:
  green_place(const topology& machine, place_id device, std::size_t number,
              const multiprocessor_set& share)
      : machine_(machine),
        device_(device),
        name_(concat(device.name(), ".green", number)),
        primary_(gpu(), machine.location_of(device)) {
    gpu().check(gpu().create_green(machine.location_of(device), share, &context_),
                "make a green context");
    scope_exit undo([this] { (void)gpu().destroy_green(context_); });
    gpu().check(gpu().create_green_stream(context_, &stream_), "make a green context's stream");
    undo.dismiss();
  }

  ~green_place() override {
    (void)gpu().destroy_stream(stream_);
    (void)gpu().destroy_green(context_);
  }

  [[nodiscard]] bool is_on(const topology& machine) const {
    return machine.gpu_driver() == &gpu() && device_.ordinal() < machine.device_count() &&
           machine.location_of(device_) == machine_.location_of(device_);
  }

  [[nodiscard]] std::string to_string() const override { return name_; }
  [[nodiscard]] int get_device_ordinal() const override { return device_.ordinal(); }
  [[nodiscard]] std::size_t hash() const override { return context_; }
  [[nodiscard]] stream get_task_stream() const override { return stream_; }
  [[nodiscard]] bool holds_copies() const override { return false; }

  [[nodiscard]] void* allocate(std::size_t bytes, stream order) const override {
    return allocate_raw(machine_, device_, bytes, order);
  }
  void deallocate(void* pointer, std::size_t /*bytes*/, stream order) const override {
    deallocate_raw(machine_, device_, pointer, order);
  }
  int mem_create(unsigned long long* handle, std::size_t bytes) const override {
    return create_raw_pages(machine_, device_, handle, bytes);
  }

private:
  [[nodiscard]] driver& gpu() const { return *machine_.gpu_driver(); }

  topology machine_;
  place_id device_;
  std::string name_;
  retained_context primary_;
  context_handle context_ = 0;
  stream_handle stream_ = nullptr;
};

}  // namespace

std::vector<green_context> split_device(const topology& machine, int ordinal, int multiprocessors) {
  const place_id device = machine.resolve(data_place::device(ordinal));
  if (!device.is_device())
    throw usage_error(concat(device.name(), " has no multiprocessors to split"));
  driver& gpu = *machine.gpu_driver();
  const int location = machine.location_of(device);
  const int all = gpu.info().gpus[location].multiprocessors;
  std::vector<multiprocessor_set> shares;
  if (multiprocessors >= 1 && multiprocessors <= all) {
    gpu.check(gpu.split_multiprocessors(location, multiprocessors, &shares),
              "split " + device.name());
  }
  if (shares.empty()) {
    throw usage_error(concat(device.name(), " has ", all, " multiprocessors, and cannot give ",
                             multiprocessors, " to a green context"));
  }
  std::vector<green_context> contexts;
  contexts.reserve(shares.size());
  for (const multiprocessor_set& share : shares) {
    contexts.emplace_back(std::make_shared<green_place>(machine, device, contexts.size(), share),
                          static_cast<int>(share.count));
  }
  return contexts;
}

bool can_be_used_on(const topology& machine, const data_place_extension& extension) {
  const auto* green = dynamic_cast<const green_place*>(&extension);
  return green == nullptr || green->is_on(machine);
}

}  // namespace placid::detail
