// Execution places, and grids of them, as values.
#include <algorithm>
#include <placid/error.hpp>
#include <placid/extension.hpp>
#include <placid/places.hpp>

#include "base/text.hpp"
#include "geometry/region.hpp"
#include "places/place_ranks.hpp"

namespace placid {

using detail::concat;

namespace {

struct grid_state {
  std::vector<exec_place> places;
  coordinates extents;
  int rank;
};

std::shared_ptr<const grid_state> line_of(std::vector<exec_place> places) {
  if (places.empty()) throw usage_error("a grid needs at least one place");
  for (const exec_place& each : places) {
    if (each.is_grid() || each.is_device_auto()) {
      throw usage_error(concat(each.to_string(), " cannot be a member of a grid"));
    }
  }
  const coordinates extents{std::ssize(places), 1, 1, 1};
  return std::make_shared<const grid_state>(grid_state{std::move(places), extents, 1});
}

}  // namespace

exec_place exec_place::device(int ordinal) {
  if (ordinal < -1) throw usage_error(concat("no task can run on device ", ordinal));
  return exec_place(ordinal);
}

exec_place exec_place::from_extension(std::shared_ptr<const data_place_extension> extension) {
  const int ordinal = device_ordinal(data_place::from_extension(extension));
  return exec_place(std::max(ordinal, -1), std::move(extension));
}

exec_place exec_place::green_ctx(const green_context& context) {
  return from_extension(context.extension());
}

std::shared_ptr<const data_place_extension> exec_place::get_extension() const {
  return has_extension() ? std::static_pointer_cast<const data_place_extension>(state_) : nullptr;
}

exec_place_grid exec_place::as_grid() const {
  return is_grid() ? exec_place_grid(state_) : exec_place_grid(std::vector{*this});
}

data_place exec_place::affine_data_place() const {
  if (is_grid()) return data_place::composite(blocked{}, *this);
  if (has_extension()) return data_place::from_extension(get_extension());
  return is_device_auto() ? data_place::device_auto() : data_place::device(ordinal_);
}

std::string exec_place::to_string() const {
  if (process_ != detail::every_rank)
    return concat(affine_data_place().to_string(), "@rank", process_);
  if (!is_grid()) return affine_data_place().to_string();
  const exec_place_grid grid = as_grid();
  std::string text = concat(detail::to_string(grid.extents(), grid.rank(), " x "), " grid of ");
  constexpr std::size_t most_named = 8;
  for (std::size_t i = 0; i < std::min(grid.size(), most_named); ++i) {
    text += concat(i == 0 ? "" : " ", grid[i].to_string());
  }
  return grid.size() > most_named ? text + " ..." : text;
}

bool operator==(const exec_place& a, const exec_place& b) {
  if (a.ordinal_ != b.ordinal_ || a.process_ != b.process_) return false;
  if (a.state_ == b.state_) return true;
  if (!a.is_grid()) return a.affine_data_place() == b.affine_data_place();
  const auto& one = *static_cast<const grid_state*>(a.state());
  const auto& other = *static_cast<const grid_state*>(b.state());
  return one.rank == other.rank && one.extents == other.extents && one.places == other.places;
}

int device_ordinal(const exec_place& place) {
  return place.ordinal_ >= -1 ? place.ordinal_ : device_ordinal(place.affine_data_place());
}

exec_place_grid::exec_place_grid(std::vector<exec_place> places)
    : exec_place(several, line_of(std::move(places))) {}

int exec_place_grid::rank() const {
  return static_cast<const grid_state*>(state())->rank;
}

const coordinates& exec_place_grid::extents() const {
  return static_cast<const grid_state*>(state())->extents;
}

const std::vector<exec_place>& exec_place_grid::places() const {
  return static_cast<const grid_state*>(state())->places;
}

const exec_place& exec_place_grid::operator[](std::size_t index) const {
  if (index >= size()) throw usage_error(concat("a ", to_string(), " has no place ", index));
  return places()[index];
}

exec_place_grid exec_place_grid::reshaped(std::initializer_list<index_t> extents) const {
  detail::region shape;
  std::ranges::copy(extents, shape.hi.begin());
  const auto rank = static_cast<int>(extents.size());
  if (!is_countable(shape) || volume(shape) != std::ssize(places())) {
    throw usage_error(concat("a ", to_string(), " cannot be reshaped to ",
                             detail::to_string(shape.hi, rank, " x ")));
  }
  return exec_place_grid(std::make_shared<const grid_state>(grid_state{places(), shape.hi, rank}));
}

}  // namespace placid

std::size_t std::hash<placid::exec_place>::operator()(const placid::exec_place& place) const {
  auto mixed = static_cast<std::size_t>(place.ordinal_) + 1031 * (place.process_ + std::size_t{1});
  if (place.has_extension()) return mixed * 31 + place.get_extension()->hash();
  if (!place.is_grid()) return mixed;
  const placid::exec_place_grid grid = place.as_grid();
  for (const placid::exec_place& each : grid.places()) mixed = mixed * 31 + (*this)(each);
  return mixed;
}
