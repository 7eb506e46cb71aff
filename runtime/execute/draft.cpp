// Packs work into bytes, and unpacks it for the driver.
#include "execute/draft.hpp"

#include <algorithm>
#include <cstring>

#include "execute/capture.hpp"

namespace placid::detail {

void draft::clear() {
  nodes_.clear();
  bytes_.clear();
  edges_.clear();
  captured_.clear();
  shape_.clear();
  uses_locals_ = false;
}

void draft::begin(place_id device, int gpu) {
  clear();
  device_ = device;
  gpu_ = gpu;
}

draft::node_record& draft::add(graph_work::kind type, const void* function) {
  nodes_.push_back(
      {type, device_, gpu_, reinterpret_cast<std::uintptr_t>(function), {}, bytes_.size()});
  return nodes_.back();
}

void draft::add_bytes(const void* first, std::size_t count) {
  const auto* bytes = static_cast<const std::byte*>(first);
  bytes_.insert(bytes_.end(), bytes, bytes + count);
  nodes_.back().bytes += count;
}

void draft::add_kernel(const kernel_launch& kernel) {
  add(graph_work::kind::kernel, kernel.function).kernel = kernel;
  for (std::size_t i = 0; i < kernel.sizes.size(); ++i)
    add_bytes(kernel.arguments[i], kernel.sizes[i]);
}

void draft::add_strided(const copy_shape& shape, std::span<const std::byte> pattern) {
  add(pattern.empty() ? graph_work::kind::copy : graph_work::kind::fill, nullptr);
  add_bytes(&shape, sizeof shape);
  add_bytes(pattern.data(), pattern.size());
}

void draft::add_captured(const captured_work& work) {
  uses_locals_ |= work.uses_locals;
  for (const std::shared_ptr<captured_part>& part : work.parts) {
    node_record& made = add(graph_work::kind::child, nullptr);
    made.identity = part->number;
    made.captured = captured_.size();
    captured_.push_back(part);
  }
}

void draft::append(const draft& work, std::span<const std::uint32_t> after) {
  std::uint32_t before = 0;
  for (const node_record& each : work.nodes_) {
    edges_.insert(edges_.end(), after.begin(), after.end());
    shape_.push_back(static_cast<std::uint64_t>(each.type) | each.device.index() << 8U |
                     each.bytes << 24U | after.size() << 44U);
    shape_.push_back(each.identity);
    shape_.insert(shape_.end(), after.begin(), after.end());

    before = static_cast<std::uint32_t>(nodes_.size());
    after = {&before, 1};
    node_record& added = nodes_.emplace_back(each);
    added.first_byte += bytes_.size();
    added.captured += captured_.size();
    added.edges_end = edges_.size();
  }
  bytes_.insert(bytes_.end(), work.bytes_.begin(), work.bytes_.end());
  captured_.insert(captured_.end(), work.captured_.begin(), work.captured_.end());
}

std::span<const std::uint32_t> draft::predecessors_of(std::size_t node) const {
  const std::size_t first = node == 0 ? 0 : nodes_[node - 1].edges_end;
  return std::span(edges_).subspan(first, nodes_[node].edges_end - first);
}

captured_part* draft::captured_at(std::size_t node) const {
  const node_record& found = nodes_[node];
  return found.type == graph_work::kind::child ? captured_[found.captured].get() : nullptr;
}

bool draft::can_nest() const {
  return std::ranges::all_of(captured_, [](const auto& each) { return each->can_nest; });
}

graph_work draft::work_of(std::size_t node) {
  const node_record& found = nodes_[node];
  graph_work work{found.type, found.gpu, found.kernel};
  std::byte* next = bytes_.data() + found.first_byte;
  if (found.type == graph_work::kind::kernel) {
    arguments_.clear();
    for (const std::size_t size : found.kernel.sizes)
      arguments_.push_back(std::exchange(next, next + size));
    work.kernel.arguments = arguments_.data();
  } else if (found.type == graph_work::kind::child) {
    work.child = captured_at(node)->graph.handle();
  } else if (found.bytes > 0) {
    std::memcpy(static_cast<void*>(&work.shape), next, sizeof work.shape);
    work.pattern = {next + sizeof work.shape, found.bytes - sizeof work.shape};
  }
  return work;
}

bool draft::has_same_work(const draft& other, std::size_t node) const {
  const node_record& ours = nodes_[node];
  const kernel_launch& a = ours.kernel;
  const kernel_launch& b = other.nodes_[node].kernel;
  return a.grid == b.grid && a.block == b.block && a.shared_bytes == b.shared_bytes &&
         a.host_form == b.host_form && a.context == b.context &&
         a.footprints.data() == b.footprints.data() && a.footprints.size() == b.footprints.size() &&
         (ours.bytes == 0 ||
          std::memcmp(&bytes_[ours.first_byte], &other.bytes_[ours.first_byte], ours.bytes) == 0);
}

}  // namespace placid::detail
