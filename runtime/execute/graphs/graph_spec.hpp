// Device work that has been written down instead of launched.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "driver/graph_driver.hpp"
#include "execute/streams/table_lease.hpp"
#include "places/place_id.hpp"

namespace placid::detail {

struct captured_part;
struct captured_work;
struct loop_spec;

/// The nodes of a graph, with their edges and arguments. Two specs of equal shape can share an
/// executable graph. A spec keeps its memory when cleared.
class graph_spec {
public:
  /// Forgets the nodes. Those added next run on this device, each after the one before.
  void begin(place_id device, int gpu, bool is_urgent = false);
  void clear();

  void add_nothing() { add(graph_work::kind::nothing); }
  void add_kernel(const kernel_launch& kernel);
  /// A copy, or a fill if there is a pattern.
  void add_strided(shape_list shapes, std::span<const std::byte> pattern = {});
  void add_captured(const captured_work& work);
  /// For a table that one of its kernels reads.
  void keep(table_lease table) { tables_.push_back(std::move(table)); }
  /// The loop must outlive this spec.
  void add_loop(loop_spec& loop);

  /// Adds one operation's nodes. The first of them follows `after`, a sorted list of this spec's
  /// nodes, and the last of them becomes this spec's last node.
  void append(const graph_spec& work, std::span<const std::uint32_t> after);
  /// Puts new launches in place of the nodes from `first` on. Returns false, and is then fit only
  /// to be cleared, if they are not of the same kernels. It does not keep their tables.
  bool replace(std::size_t first, const graph_spec& work);

  /// Puts new captures among the arguments of a loop's kernel. Returns false if the node is none.
  bool set_captures(std::size_t node, std::span<const std::byte> captures);

  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  /// Whether it keeps the memory of far more nodes than it has.
  [[nodiscard]] bool is_oversized() const { return nodes_.capacity() > 2 * nodes_.size() + 16; }
  [[nodiscard]] bool uses_locals() const { return uses_locals_; }
  [[nodiscard]] place_id device_of(std::size_t node) const { return nodes_[node].device; }
  [[nodiscard]] std::span<const std::uint32_t> predecessors_of(std::size_t node) const;
  /// The result points into this spec, and is valid until the next call.
  graph_work work_of(std::size_t node);
  /// Null unless the node is a captured part.
  [[nodiscard]] captured_part* captured_at(std::size_t node) const;
  /// Null unless the node is a loop.
  [[nodiscard]] loop_spec* loop_at(std::size_t node) const { return nodes_[node].loop; }
  /// Whether each captured part can be a node of another graph.
  [[nodiscard]] bool can_nest() const;
  /// Releases the captured parts and the tables, once its graph has been launched. It is then fit
  /// only to be compared.
  void let_go() {
    captured_.clear();
    tables_.clear();
  }

  [[nodiscard]] const std::vector<std::uint64_t>& shape() const { return shape_; }
  /// Whether the node has the same launch and arguments in `other`, which has the same shape.
  [[nodiscard]] bool has_same_work(const graph_spec& other, std::size_t node) const;

private:
  struct node_record {
    node_record(graph_work::kind kind, const graph_spec& owner, std::size_t size,
                const kernel_launch& launch)
        : type(kind),
          device(owner.device_),
          gpu(owner.gpu_),
          is_urgent(owner.is_urgent_),
          identity(reinterpret_cast<std::uintptr_t>(launch.function)),
          kernel(launch),
          first_byte(owner.bytes_.size()),
          bytes(size) {}

    graph_work::kind type;
    place_id device;
    int gpu;
    bool is_urgent;
    std::uint64_t identity;  // of its function or its captured part
    kernel_launch kernel;
    std::size_t first_byte;
    std::size_t bytes;
    std::size_t shapes = 0;  // of a copy or a fill, at the start of its bytes
    std::size_t captured = 0;
    loop_spec* loop = nullptr;
    std::size_t edges_end = 0;
    // Some of the nodes from which a path leads here: all before one, and a bit for each of the 64
    // just before this.
    std::size_t follows_all_before = 0;
    std::uint64_t recent_ancestors = 0;
  };

  /// Returns where its bytes go.
  std::byte* add(graph_work::kind type, std::size_t bytes = 0, const kernel_launch& kernel = {});
  bool join_last_copy(const graph_spec& work, std::span<const std::uint32_t> after);
  [[nodiscard]] bool leads_to(std::size_t earlier, std::size_t later) const;
  void link_last(std::span<const std::uint32_t> after);

  place_id device_ = place_id::host();
  int gpu_ = 0;
  bool is_urgent_ = false;
  bool uses_locals_ = false;
  std::vector<node_record> nodes_;
  std::vector<std::byte> bytes_;
  std::vector<std::uint32_t> edges_;
  std::vector<std::shared_ptr<captured_part>> captured_;
  std::vector<table_lease> tables_;
  std::vector<std::uint64_t> shape_;
  std::size_t last_shape_begin_ = 0;
  // Working memory.
  std::vector<void*> arguments_;
  std::vector<copy_shape> shapes_;
  std::vector<std::uint32_t> joined_after_;
};

/// It runs its round for as long as `*goes_on` is not zero, testing first.
struct loop_spec {
  graph_spec round;
  const std::uint64_t* goes_on;
};

}  // namespace placid::detail
