// Data places as values, and what an extension of one does by default.
#include <placid/error.hpp>
#include <placid/extension.hpp>
#include <placid/places.hpp>

#include "base/text.hpp"
#include "places/place_id.hpp"

namespace placid {

using detail::concat;

struct detail::composite_state {
  partitioner split;
  exec_place_grid grid;
};

data_place data_place::device(int ordinal) {
  if (ordinal < -2) throw usage_error(concat("there is no device ", ordinal));
  return {kind::memory, ordinal};
}

data_place data_place::composite(const partitioner& split, const exec_place& grid) {
  return {kind::composite, 0,
          std::make_shared<const detail::composite_state>(
              detail::composite_state{split, grid.as_grid()})};
}

data_place data_place::from_extension(std::shared_ptr<const data_place_extension> extension) {
  if (!extension) throw usage_error("from_extension was given a null pointer");
  const int ordinal = device(extension->get_device_ordinal()).ordinal_;
  return {kind::extension, ordinal, std::move(extension)};
}

data_place data_place::green_ctx(const green_context& context) {
  return from_extension(context.extension());
}

const detail::composite_state& data_place::as_composite(const char* call) const {
  if (!is_composite()) throw usage_error(concat(call, " needs a composite, not ", to_string()));
  return *static_cast<const detail::composite_state*>(state_.get());
}

const exec_place_grid& data_place::get_grid() const {
  return as_composite("get_grid()").grid;
}

const partitioner& data_place::get_partitioner() const {
  return as_composite("get_partitioner()").split;
}

std::shared_ptr<const data_place_extension> data_place::get_extension() const {
  return is_extension() ? std::static_pointer_cast<const data_place_extension>(state_) : nullptr;
}

bool data_place::has_equal_state(const data_place& other) const {
  if (is_extension()) return get_extension()->equals(*other.get_extension());
  return get_partitioner() == other.get_partitioner() && get_grid() == other.get_grid();
}

std::string data_place::to_string() const {
  if (is_device()) return concat("dev", ordinal_);
  if (is_host()) return "host";
  if (is_managed()) return "managed";
  if (is_affine()) return "affine";
  if (is_extension()) return get_extension()->to_string();
  if (is_composite()) {
    return concat("composite(", get_partitioner().to_string(), ", ", get_grid().to_string(), ')');
  }
  return is_device_auto() ? "auto" : "invalid";
}

exec_place data_place::get_affine_exec_place() const {
  if (is_device_auto()) return exec_place::device_auto();
  if (is_composite()) return get_grid();
  if (is_extension()) return get_extension()->get_affine_exec_place();
  return exec_place::device(detail::place_id::device(device_ordinal(*this)).processor().ordinal());
}

bool data_place::allocation_is_stream_ordered() const {
  return is_extension() ? get_extension()->allocation_is_stream_ordered() : is_device();
}

int device_ordinal(const data_place& place) {
  if (place.kind_ != data_place::kind::memory && !place.is_extension()) {
    throw usage_error(concat("the place ", detail::in_quotes(place.to_string()),
                             " is not the host, managed memory or one device"));
  }
  return place.ordinal_;
}

std::size_t to_index(const data_place& place) {
  if (place.is_extension()) {
    throw usage_error(
        concat(detail::in_quotes(place.to_string()), " is an extension, and has no index"));
  }
  return detail::place_id::device(device_ordinal(place)).index();
}

exec_place data_place_extension::get_affine_exec_place() const {
  return exec_place::from_extension(shared_from_this());
}

stream data_place_extension::get_data_stream(runtime& owner) const {
  return underlying().get_data_stream(owner);
}

void* data_place_extension::allocate(std::size_t bytes, stream order) const {
  return underlying().allocate(bytes, order);
}

void data_place_extension::deallocate(void* pointer, std::size_t bytes, stream order) const {
  underlying().deallocate(pointer, bytes, order);
}

bool data_place_extension::allocation_is_stream_ordered() const {
  return underlying().allocation_is_stream_ordered();
}

int data_place_extension::mem_create(unsigned long long* handle, std::size_t bytes) const {
  return underlying().mem_create(handle, bytes);
}

}  // namespace placid

std::size_t std::hash<placid::data_place>::operator()(const placid::data_place& place) const {
  auto mixed = static_cast<std::size_t>(place.ordinal_);
  if (place.is_extension()) mixed = mixed * 31 + place.get_extension()->hash();
  if (place.is_composite()) mixed = std::hash<placid::exec_place>{}(place.get_grid());
  return mixed * 8 + static_cast<std::size_t>(place.kind_);
}
