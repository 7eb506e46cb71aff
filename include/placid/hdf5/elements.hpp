// What the elements of an array are, as a file states it.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <placid/detail/padding.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace placid::detail {

struct element_type {
  enum class kind : std::uint8_t {
    bytes,
    boolean,
    signed_integer,
    unsigned_integer,
    real,
    array,
    record
  };

  kind form;
  std::size_t bytes;
  std::vector<element_type> parts{};  // an array's element, or a record's members
  element_padding padding{};          // of a record
  // Within the record that it is a member of.
  std::string name{};
  std::size_t offset = 0;
};

template <class T>
element_type element_type_of();

}  // namespace placid::detail

namespace placid::hdf5 {

/// One member of the struct T, and the name that it has in files.
template <class T>
struct member : detail::element_type {
  template <class Member, class Base>
  member(std::string_view name_in_files, Member Base::*pointer)
      : element_type(detail::element_type_of<Member>()) {
    alignas(T) static std::array<std::byte, sizeof(T)> storage;
    const auto& own = reinterpret_cast<const T*>(storage.data())->*pointer;
    offset = reinterpret_cast<const std::byte*>(std::addressof(own)) - storage.data();
    name = name_in_files;
  }
};

template <class T>
using members = std::vector<member<T>>;

/// Specialise it to list every member of a struct. A struct without a list is stored as bytes.
template <class T>
members<T> describe() {
  return {};
}

}  // namespace placid::hdf5

namespace placid::detail {

template <class T>
struct array_element {};
template <class T, std::size_t Size>
struct array_element<std::array<T, Size>> : std::type_identity<T> {};
template <class T, std::size_t Size>
struct array_element<T[Size]> : std::type_identity<T> {};

template <class T>
element_type element_type_of() {
  using enum element_type::kind;
  if constexpr (!std::is_same_v<T, std::remove_cv_t<T>>) {
    return element_type_of<std::remove_cv_t<T>>();
  } else if constexpr (std::is_same_v<T, bool>) {
    return {boolean, sizeof(T)};
  } else if constexpr (std::is_enum_v<T>) {
    return element_type_of<std::underlying_type_t<T>>();
  } else if constexpr (std::is_integral_v<T> && sizeof(T) <= sizeof(std::int64_t)) {
    return {std::is_signed_v<T> ? signed_integer : unsigned_integer, sizeof(T)};
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return {real, sizeof(T)};
  } else if constexpr (std::is_same_v<T, std::complex<float>> ||
                       std::is_same_v<T, std::complex<double>>) {
    constexpr std::size_t half = sizeof(T) / 2;
    return {record, sizeof(T), {{real, half, {}, {}, "r", 0}, {real, half, {}, {}, "i", half}}};
  } else if constexpr (requires { typename array_element<T>::type; }) {
    return {array, sizeof(T), {element_type_of<typename array_element<T>::type>()}};
  } else if constexpr (std::is_class_v<T>) {
    const hdf5::members<T> listed = hdf5::describe<T>();
    return {listed.empty() ? bytes : record,
            sizeof(T),
            {listed.begin(), listed.end()},
            padding_of<T>()};
  } else {
    return {bytes, sizeof(T)};
  }
}

}  // namespace placid::detail
