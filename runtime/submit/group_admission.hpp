// Admits a loop over a grid, or one with relative regions or reductions, as a group of steps.
#pragma once

#include <optional>
#include <vector>

#include "geometry/relative_cells.hpp"
#include "plan/group.hpp"
#include "submit/admission.hpp"
#include "submit/loop_parts.hpp"

namespace placid::detail {

/// For one call, under the engine's lock. Each step goes through `checks`.
class group_admission {
public:
  group_admission(admission& checks, loop_splitter& splitter, const task_call& call,
                  admitted_group& group)
      : checks_(checks), splitter_(splitter), call_(call), group_(group) {}

  /// Throws as admission does, or what a user's function throws.
  void admit();

  /// The box that a call's parts divide, and its rank. Without a box of its own, that is the first
  /// array that has a relative region, or else rank 0: each place is a part. The handles have been
  /// checked. Throws usage_error if the call cannot have parts.
  static std::pair<region, int> range_of(admission& checks, const task_call& call);

private:
  using memory = admission::memory;

  struct entry {
    enum class treatment : std::uint8_t {
      alike,      // every part has it as it stands
      relative,   // each part has its own cells
      shared,     // every part writes it, in one copy
      reduced,    // each part leaves results, which later steps fold
      collected,  // each part accumulates into a temporary, which later steps merge
    };

    const access_data& access;
    const combiner* finisher;
    treatment way = treatment::alike;
    std::optional<relative_cells> rule{};
    std::vector<region> hulls{};          // by part, for a rule
    std::vector<array_state*> outputs{};  // by part: its temporary, if it has one
    array_state* results = nullptr;       // reduced: a cell for each part
    std::optional<request> common{};      // shared
  };

  // group_admission.cpp: the parts.
  void list_entries();
  void split_range();
  void classify(entry& each);
  void admit_part(std::size_t which);
  void add_entry(entry& each, std::size_t which, memory affine);
  void share_scratch(entry& each, std::size_t which, request& made);
  void add_list(std::size_t which);
  void add_step(std::size_t which, const region& range, int priority);
  void add_cells(const entry& each, const request& shown, const region& range,
                 std::vector<request>& into);
  [[nodiscard]] bool pays_to_overlap(const region& part) const;
  [[nodiscard]] std::optional<region> interior_of(const region& part) const;

  // group_writes.cpp
  void check_writes_are_apart();
  void check_apart(std::span<const entry* const> writes);
  void admit_shared_writes();

  // combining.cpp: reductions and accumulation.
  void add_reduction(entry& each, std::size_t which, memory affine);
  void add_collection(entry& each, std::size_t which, memory affine);
  void add_result(entry& each, std::size_t which, memory affine);
  void admit_folds(entry& each);
  [[nodiscard]] box_map<std::optional<std::size_t>> mergers_of(const entry& each) const;
  void admit_merges(entry& each);
  void end_combining_step(const entry& each, const region& range, index_t iterations);

  [[nodiscard]] const exec_place& place_of(std::size_t which) const {
    return places_[parts_[which].place];
  }
  /// Starts a step at the place of a part, and returns its affine memory.
  memory begin_step(std::size_t which);
  array_state& make_temporary(const array_shape& shape, const label& name);
  request& add_temporary(array_state& temporary, access_mode mode, const region& cells,
                         place_id place);
  [[noreturn]] void refuse(const entry& each, const std::string& what) const;

  admission& checks_;
  loop_splitter& splitter_;
  const task_call& call_;
  admitted_group& group_;

  std::span<const exec_place> places_;
  region range_;
  int rank_ = 0;
  bool is_loop_ = false;
  bool scatters_ = false;
  bool reduces_ = false;
  std::vector<placed_part> parts_;
  std::vector<entry> entries_;
  array_state* list_ = nullptr;
  data_place affine_;
};

}  // namespace placid::detail
