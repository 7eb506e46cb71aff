// The loops of the random mesh program. Each runs on the runtime, and on plain vectors beside it.
#pragma once

#include "support/mesh_kernels.hpp"
#include "support/mesh_program.hpp"
#include "support/mesh_traffic.hpp"
#include "support/random_mesh.hpp"

namespace placid::testing {

/// An array with a row for each node, and what the interpreter knows of it.
struct node_field {
  logical_data<word, 2> array;
  node_layout form;
  std::vector<word> expected{};
  row_traffic traffic{};
};

class mesh_interpreter {
public:
  /// `meter` may be null.
  mesh_interpreter(runtime& rt, random_mesh& mesh, const traffic_meter* meter)
      : rt_(rt), mesh_(mesh), meter_(meter) {}

  [[nodiscard]] view<word, 2> model_of(node_field& of) const {
    return {of.expected.data(), of.form.rows(0, mesh_.nodes),
            of.form.is_column_major ? detail::point<2>(1, mesh_.width)
                                    : detail::point<2>(mesh_.width, 1)};
  }

  // Each loop is the same call if it comes again with the same fields and variant.

  void set_pieces() {
    const set_nodes body{to->form, static_cast<word>(variant)};
    take([&] { over_nodes(to->array.overwrite(piece), body); }, mesh_.nodes,
         [&](index_t i) { body(i, model_of(*to)); });
    rows_moved += to->traffic.write(sites_by_piece(), false);
  }

  void edge_loop() {
    const add_over_edges body{from->form, to->form};
    const data_place place =
        meter_ == nullptr && variant % 5 == 0 ? data_place::host() : data_place::affine();
    take(
        [&] {
          over_edges(mesh_.ends.read(piece), from->array.read(via(mesh_.ends)),
                     to->array.accumulate(op::sum, via(mesh_.ends)).at(place), body);
        },
        mesh_.edges, [&](index_t e) { body(e, model_of_ends(), model_of(*from), sums_of(*to)); });
    rows_moved += from->traffic.read(sites_by_edge(true, false)) +
                  to->traffic.accumulate(sites_by_edge(true, false));
  }

  void two_sums() {
    const add_twice body{to->form};
    take(
        [&] {
          over_edges(mesh_.ends.read(piece), mesh_.order.read(piece),
                     to->array.accumulate(op::sum, via(mesh_.ends)),
                     to->array.accumulate(op::sum, via(mesh_.order)), body);
        },
        mesh_.edges,
        [&](index_t e) {
          body(e, model_of_ends(), model_of(mesh_.order_values), sums_of(*to), sums_of(*to));
        });
    rows_moved += to->traffic.accumulate(sites_by_edge(true, true));
  }

  void product() {
    const multiply_rows body{from->form, to->form};
    take(
        [&] {
          const auto starts = mesh_.starts.read(halo(1));
          const auto columns = mesh_.columns.read(segments(mesh_.starts));
          const auto named = from->array.read(via(mesh_.columns, mesh_.starts));
          if (variant % 3 != 0)
            return over_nodes(starts, columns, named, to->array.write(piece), body);
          rt_.team_for(blocked_at(mesh_.node_offsets), mesh_.grid, box<1>(0, mesh_.nodes),
                       team_size(2 + variant % 2), starts, columns, named, to->array.write(piece),
                       shared<word>(3), multiply_by_teams{body});
        },
        mesh_.nodes,
        [&](index_t i) {
          body(i, model_of(mesh_.starts_values), model_of(mesh_.columns_values), model_of(*from),
               model_of(*to));
        });
    rows_moved += from->traffic.read(sites_naming(mesh_.node_offsets, [&](index_t i, auto note) {
      for (index_t k = mesh_.starts_values[i]; k < mesh_.starts_values[i + 1]; ++k)
        note(mesh_.columns_values[k]);
    }));
    rows_moved += to->traffic.write(sites_by_piece(), true);
  }

  void scatter() {
    const index_t mode = variant % 3;
    const set_in_order body{from->form, to->form, mode == 0};
    const logical_data<word, 2>& set = to->array;
    take(
        [&] {
          over_edges(mesh_.order.read(piece), from->array.read(via(mesh_.order)),
                     mode == 0   ? set.rw(via(mesh_.order))
                     : mode == 1 ? set.write(via(mesh_.order))
                                 : set.overwrite(via(mesh_.order)),
                     body);
        },
        mesh_.edges,
        [&](index_t e) { body(e, model_of(mesh_.order_values), model_of(*from), model_of(*to)); });
    rows_moved += from->traffic.read(sites_by_edge(false, true)) +
                  to->traffic.write(sites_by_edge(false, true), mode != 2);
  }

  void fill_all() {
    take([&] { rt_.fill(to->array.write(), variant); }, 1,
         [&](index_t /*once*/) { std::ranges::fill(to->expected, variant); });
    to->traffic.fill(mesh_.nodes);
  }

  /// The indices change where the loop runs.
  void shift() {
    const shift_ends body{static_cast<int>(variant % 4), static_cast<int>(mesh_.nodes)};
    take([&] { over_edges(mesh_.ends.rw(piece), body); }, mesh_.edges,
         [&](index_t e) { body(e, model_of_ends()); });
  }

  // Of the loop at hand.
  node_field* from = nullptr;
  node_field* to = nullptr;
  index_t variant = 0;
  bool submits = true;
  bool interprets = true;
  std::size_t rows_moved = 0;

private:
  template <class T>
  static view<T> model_of(std::vector<T>& values) {
    return {values.data(), box<1>(0, std::ssize(values)), detail::point<1>(1)};
  }
  view<int, 2> model_of_ends() {
    return {mesh_.ends_values.data(), box<2>({0, 0}, {mesh_.edges, 2}), {2, 1}};
  }
  /// combine() adds only in a view that a runtime has made.
  view<word, 2> sums_of(node_field& of) const {
    view<word, 2> cells = model_of(of);
    detail::view_tuning::tail_of(cells).combines = of.array.accumulate(op::sum).combines;
    return cells;
  }

  /// Calls name(iteration, note), which calls note(row) for each row that the iteration names.
  template <class Name>
  [[nodiscard]] std::vector<site_set> sites_naming(const std::vector<index_t>& offsets,
                                                   Name name) const {
    std::vector<site_set> named(mesh_.nodes);
    for (std::size_t place = 0; meter_ != nullptr && place + 1 < offsets.size(); ++place) {
      for (index_t i = offsets[place]; i < offsets[place + 1]; ++i) {
        name(i, [&](index_t row) {
          if (row >= 0) named[row] |= 1U << place / meter_->places_per_site;
        });
      }
    }
    return named;
  }
  [[nodiscard]] std::vector<site_set> sites_by_piece() const {
    return sites_naming(mesh_.node_offsets, [](index_t i, auto note) { note(i); });
  }
  [[nodiscard]] std::vector<site_set> sites_by_edge(bool by_ends, bool by_order) const {
    return sites_naming(mesh_.edge_offsets, [&](index_t e, auto note) {
      for (int side = 0; side < 2 && by_ends; ++side) note(mesh_.ends_values[2 * e + side]);
      if (by_order) note(mesh_.order_values[e]);
    });
  }

  template <class Submit, class Interpret>
  void take(Submit submit, index_t iterations, Interpret interpret) {
    if (submits) submit();
    for (index_t i = 0; interprets && i < iterations; ++i) interpret(i);
  }
  template <class... Arguments>
  void over_nodes(const Arguments&... arguments) {
    rt_.parallel_for(blocked_at(mesh_.node_offsets), mesh_.grid, box<1>(0, mesh_.nodes),
                     arguments...);
  }
  template <class... Arguments>
  void over_edges(const Arguments&... arguments) {
    rt_.parallel_for(blocked_at(mesh_.edge_offsets), mesh_.grid, box<1>(0, mesh_.edges),
                     arguments...);
  }

  runtime& rt_;
  random_mesh& mesh_;
  const traffic_meter* meter_;
};

}  // namespace placid::testing
