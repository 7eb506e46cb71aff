// The ways in which an account tells the evictor that memory is short.
#pragma once

#include <cstddef>
#include <placid/error.hpp>
#include <string>

namespace placid::detail {

/// An account's limit has no room for this many more bytes. Eviction answers it.
struct shortage : std::exception {
  shortage(std::size_t where, std::size_t wanted) : account(where), bytes(wanted) {}

  std::size_t account;
  std::size_t bytes;
};

/// The driver failed to allocate this many bytes for an account.
struct allocation_failure : out_of_memory {
  allocation_failure(const std::string& message, std::size_t where, std::size_t wanted)
      : error(message), out_of_memory(message), account(where), bytes(wanted) {}

  std::size_t account;
  std::size_t bytes;
};

/// An account has room only once queued work has finished with memory that has been freed.
struct frees_pending : std::exception {
  explicit frees_pending(std::size_t where) : account(where) {}

  std::size_t account;
};

}  // namespace placid::detail
