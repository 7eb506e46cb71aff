// Packs work into bytes, and unpacks it for the driver.
#include "execute/graphs/graph_spec.hpp"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <numeric>
#include <ranges>

#include "base/arithmetic.hpp"
#include "execute/graphs/body_capture.hpp"

namespace placid::detail {

namespace {

/// A longer copy gains nothing from sharing a launch, and would hold up what follows the other.
constexpr std::size_t most_joined_bytes = 4 * mib;

struct copy_total {
  std::size_t shapes = 0;
  std::size_t bytes = 0;
  bool is_listed = false;
  /// Each packing of ghosts' sums has a merge of its own, which should not wait for the others.
  bool packs = false;

  void add(const std::byte* packed, std::size_t count) {
    shapes += count;
    for (copy_shape each; count > 0; --count, packed += sizeof each) {
      std::memcpy(static_cast<void*>(&each), packed, sizeof each);
      bytes += each.bytes();
      is_listed |= each.is_listed();
      packs |= each.from_list != nullptr && each.to_list == nullptr;
    }
  }
  [[nodiscard]] bool suits_one_kernel() const {
    return !packs && shapes <= (is_listed ? max_listed_shapes : max_joined_shapes) &&
           bytes <= most_joined_bytes;
  }
};

}  // namespace

void graph_spec::clear() {
  nodes_.clear();
  bytes_.clear();
  edges_.clear();
  let_go();
  shape_.clear();
  uses_locals_ = false;
}

void graph_spec::begin(place_id device, int gpu, bool is_urgent) {
  clear();
  device_ = device;
  gpu_ = gpu;
  is_urgent_ = is_urgent;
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

void graph_spec::add_strided(shape_list shapes, std::span<const std::byte> pattern) {
  std::byte* first = add(pattern.empty() ? graph_work::kind::copy : graph_work::kind::fill,
                         shapes.size_bytes() + pattern.size());
  std::ranges::copy(
      pattern,
      std::ranges::copy(std::as_bytes(std::span(shapes.data(), shapes.size())), first).out);
  nodes_.back().shapes = shapes.size();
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

void graph_spec::add_loop(loop_spec& loop) {
  add(graph_work::kind::loop);
  nodes_.back().loop = &loop;
}

bool graph_spec::leads_to(std::size_t earlier, std::size_t later) const {
  const node_record& found = nodes_[later];
  const std::size_t distance = later - earlier - 1;
  return earlier < found.follows_all_before ||
         (distance < 64 && (found.recent_ancestors >> distance & 1U) != 0);
}

/// Leaves out the edges that others imply, so that a chain has just one for each node.
void graph_spec::link_last(std::span<const std::uint32_t> after) {
  node_record& last = nodes_.back();
  const std::size_t own = nodes_.size() - 1;
  last.follows_all_before = last.recent_ancestors = 0;
  const std::size_t first_edge = edges_.size();
  for (const std::uint32_t each : std::views::reverse(after)) {
    if (leads_to(each, own)) continue;
    edges_.push_back(each);
    last.follows_all_before = std::max(last.follows_all_before, nodes_[each].follows_all_before);
    if (own - each <= 64)
      last.recent_ancestors |= (nodes_[each].recent_ancestors << 1U | 1U) << (own - each - 1);
  }
  while (leads_to(last.follows_all_before, own)) ++last.follows_all_before;
  last.edges_end = edges_.size();

  last_shape_begin_ = shape_.size();
  shape_.push_back(static_cast<std::uint64_t>(last.type) | (last.is_urgent ? 1U << 7U : 0U) |
                   last.device.index() << 8U | last.bytes << 24U |
                   (last.edges_end - first_edge) << 44U);
  shape_.push_back(last.identity);
  shape_.insert(shape_.end(), edges_.begin() + static_cast<std::ptrdiff_t>(first_edge),
                edges_.end());
}

/// The halos that a loop needs at one device come in one kernel, whatever their arrays and sources.
bool graph_spec::join_last_copy(const graph_spec& work, std::span<const std::uint32_t> after) {
  const node_record& added = work.nodes_.front();
  if (work.size() != 1 || added.type != graph_work::kind::copy || nodes_.empty()) return false;
  node_record& last = nodes_.back();
  if (last.type != added.type || last.device != added.device ||
      (!after.empty() && after.back() == size() - 1))
    return false;
  copy_total both;
  both.add(&bytes_[last.first_byte], last.shapes);
  both.add(work.bytes_.data(), added.shapes);
  if (!both.suits_one_kernel()) return false;
  bytes_.insert(bytes_.end(), work.bytes_.begin(), work.bytes_.end());
  last.bytes += added.bytes;
  last.shapes += added.shapes;
  const std::span<const std::uint32_t> before = predecessors_of(size() - 1);
  joined_after_.clear();
  std::ranges::set_union(std::views::reverse(before), after, std::back_inserter(joined_after_));
  edges_.resize(edges_.size() - before.size());
  shape_.resize(last_shape_begin_);
  link_last(joined_after_);
  return true;
}

void graph_spec::append(const graph_spec& work, std::span<const std::uint32_t> after) {
  if (join_last_copy(work, after)) return;
  std::uint32_t before = 0;
  for (const node_record& each : work.nodes_) {
    node_record& added = nodes_.emplace_back(each);
    added.first_byte += bytes_.size();
    added.captured += captured_.size();
    link_last(after);
    before = static_cast<std::uint32_t>(nodes_.size() - 1);
    after = {&before, 1};
  }
  bytes_.insert(bytes_.end(), work.bytes_.begin(), work.bytes_.end());
  captured_.insert(captured_.end(), work.captured_.begin(), work.captured_.end());
  tables_.insert(tables_.end(), work.tables_.begin(), work.tables_.end());
}

bool graph_spec::replace(std::size_t first, const graph_spec& work) {
  for (const node_record& each : work.nodes_) {
    if (each.type == graph_work::kind::copy) return false;  // it may have been joined to another
    node_record& old = nodes_[first++];
    if (old.type != each.type || old.identity != each.identity || old.bytes != each.bytes)
      return false;
    old.kernel = each.kernel;
    std::copy_n(work.bytes_.data() + each.first_byte, each.bytes, bytes_.data() + old.first_byte);
  }
  return true;
}

bool graph_spec::set_captures(std::size_t node, std::span<const std::byte> captures) {
  const node_record& found = nodes_[node];
  if (!found.kernel.captures_at) return false;
  std::ranges::copy(captures, bytes_.data() + found.first_byte + *found.kernel.captures_at);
  return true;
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
  work.is_urgent = found.is_urgent;
  std::byte* next = bytes_.data() + found.first_byte;
  if (found.type == graph_work::kind::kernel) {
    arguments_.clear();
    for (const std::size_t size : found.kernel.sizes)
      arguments_.push_back(std::exchange(next, next + size));
    work.kernel.arguments = arguments_.data();
  } else if (found.type == graph_work::kind::child) {
    work.child = captured_at(node)->graph.handle();
  } else if (found.shapes > 0) {
    shapes_.resize(found.shapes);
    work.shapes = shapes_;
    std::memcpy(static_cast<void*>(shapes_.data()), next, work.shapes.size_bytes());
    work.pattern = std::span(next, found.bytes).subspan(work.shapes.size_bytes());
  }
  if (const auto after = predecessors_of(node); after.size() == 1 && after.front() == node - 1) {
    const node_record& before = nodes_[node - 1];
    work.continues_chain =
        before.gpu == found.gpu && (before.type == graph_work::kind::kernel || before.shapes > 0);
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
