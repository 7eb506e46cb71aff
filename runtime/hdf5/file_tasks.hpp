// The ordinary calls that saves and loads are made of, for arrays of any type.
#pragma once

#include <functional>
#include <placid/hdf5.hpp>

#include "call/call_kinds.hpp"
#include "engine/engine.hpp"
#include "geometry/layout.hpp"

namespace placid::detail {

/// A file's tasks are few and short, and should not queue behind a long chain of loops.
inline constexpr int file_priority = 1 << 10;

/// Throws usage_error inside a task or a recording.
engine& engine_for(runtime& rt, const char* call);

/// Throws the usage_error that a task with that access to the array would get.
void check_use(engine& core, const named_array& array, access_mode mode);

/// How much of the host's memory windows may take, on this rank.
std::size_t room_for_windows(engine& core);
/// A size of window that leaves room for several.
std::size_t window_bytes_for(engine& core);

/// A rank's host. For every_rank, or without ranks, it is the plain host.
exec_place host_of(const engine& core, int rank);

/// All of a new row-major array, whose indices start at 0, for one window of another.
access_data make_buffer(engine& core, const named_array& array, const region& window);

void submit_copy(runtime& rt, const access_data& from, const access_data& to);
/// The first access is to cells like those of `array`, and the body gets their memory. Any others
/// are to tokens.
void submit_host_task(runtime& rt, const exec_place& place, std::string_view name,
                      const named_array& array, std::initializer_list<access_data> accesses,
                      std::function<void(const layout&)> body);

}  // namespace placid::detail
