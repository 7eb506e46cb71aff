// Packs work into bytes, and unpacks it for the driver.
#include "execute/graphs/graph_spec.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "execute/graphs/body_capture.hpp"

namespace placid::detail {

namespace {

copy_shape shape_at(const std::byte* bytes) {
  copy_shape shape;
  std::memcpy(static_cast<void*>(&shape), bytes, sizeof shape);
  return shape;
}

}  // namespace

void graph_spec::clear() {
  nodes_.clear();
  bytes_.clear();
  edges_.clear();
  captured_.clear();
  shape_.clear();
  uses_locals_ = false;
}

void graph_spec::begin(place_id device, int gpu) {
  clear();
  device_ = device;
  gpu_ = gpu;
}

std::byte* graph_spec::add(graph_work::kind type, std::size_t bytes, const kernel_launch& kernel) {
  const std::size_t first = nodes_.emplace_back(type, *this, bytes, kernel).first_byte;
  bytes_.resize(first + bytes);
  return bytes_.data() + first;
}

void graph_spec::add_kernel(const kernel_launch& kernel) {
  const std::span<const std::size_t> sizes = kernel.sizes;
  std::byte* next = add(graph_work::kind::kernel, std::reduce(sizes.begin(), sizes.end()), kernel);
  for (std::size_t i = 0; i < sizes.size(); next += sizes[i++])
    std::memcpy(next, kernel.arguments[i], sizes[i]);
}

void graph_spec::add_strided(const copy_shape& shape, std::span<const std::byte> pattern) {
  std::byte* first = add(pattern.empty() ? graph_work::kind::copy : graph_work::kind::fill,
                         sizeof shape + pattern.size());
  std::memcpy(first, &shape, sizeof shape);
  std::ranges::copy(pattern, first + sizeof shape);
}

void graph_spec::add_captured(const captured_work& work) {
  uses_locals_ |= work.uses_locals;
  for (const std::shared_ptr<captured_part>& part : work.parts) {
    add(graph_work::kind::child);
    node_record& made = nodes_.back();
    made.identity = part->number;
    made.captured = captured_.size();
    captured_.push_back(part);
  }
}

/// Opposite faces of a halo are alike. One kernel copies both, by an axis that steps from one to
/// the other, and so the graph stays a chain, which a GPU runs faster than a fork.
bool graph_spec::join_last_copy(const graph_spec& work, std::span<const std::uint32_t> after) {
  const node_record& added = work.nodes_.front();
  if (work.size() != 1 || added.type != graph_work::kind::copy || nodes_.empty() ||
      nodes_.back().type != added.type || nodes_.back().device != added.device ||
      !std::ranges::equal(predecessors_of(size() - 1), after))
    return false;
  std::byte* kept = &bytes_[nodes_.back().first_byte];
  copy_shape first = shape_at(kept);
  const copy_shape second = shape_at(work.bytes_.data());
  auto* unused = std::ranges::find(first.axes, 1U, &copy_shape::axis::count);
  if (first.run != second.run || first.axes != second.axes || unused == first.axes.end())
    return false;
  // A step backwards wraps round, and so does the kernel's arithmetic.
  const auto step = [](const std::byte* from, const std::byte* to) {
    return reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
  };
  *unused = {2, step(first.to, second.to), step(first.from, second.from)};
  std::memcpy(kept, &first, sizeof first);
  return true;
}

void graph_spec::append(const graph_spec& work, std::span<const std::uint32_t> after) {
  if (join_last_copy(work, after)) return;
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

std::span<const std::uint32_t> graph_spec::predecessors_of(std::size_t node) const {
  const std::size_t first = node == 0 ? 0 : nodes_[node - 1].edges_end;
  return std::span(edges_).subspan(first, nodes_[node].edges_end - first);
}

captured_part* graph_spec::captured_at(std::size_t node) const {
  const node_record& found = nodes_[node];
  return found.type == graph_work::kind::child ? captured_[found.captured].get() : nullptr;
}

bool graph_spec::can_nest() const {
  return std::ranges::all_of(captured_, [](const auto& each) { return each->can_nest; });
}

graph_work graph_spec::work_of(std::size_t node) {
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
    work.shape = shape_at(next);
    work.pattern = {next + sizeof work.shape, found.bytes - sizeof work.shape};
  }
  return work;
}

bool graph_spec::has_same_work(const graph_spec& other, std::size_t node) const {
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
