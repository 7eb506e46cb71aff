// Turns events into slices, arrows and counters.
#include "observe/trace_writer.hpp"

#include <algorithm>
#include <charconv>

#include "base/text.hpp"
#include "observe/users_text.hpp"

namespace placid::detail {

namespace {

constexpr std::size_t most_buffered = 256 * kib;

std::string_view reason_name(transfer_reason reason) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"needed", "first use", "halo", "written elsewhere", "fetched again", "kept by write()",
       "eviction", "prefetch", "migration", "acquire", "write-back", "handed back by wait()",
       "rearrangement", "managed pages"});
  static_assert(names.size() == static_cast<std::size_t>(transfer_reason::managed_move) + 1);
  return names[static_cast<std::size_t>(reason)];
}

std::string track_name(const track& where) {
  if (!where.processor.is_device()) return concat("thread ", where.number);
  if (where.number >= track::first_foreign)
    return "graphs launched by " +
           place_id::device(static_cast<int>(where.number - track::first_foreign)).name();
  if (where.number >= device_lanes::lane_count) return concat("borrowed stream ", where.number);
  return device_lanes::name_of(where.number);
}

}  // namespace

trace_writer::trace_writer(output_file& file, const std::string& machine) : file_(file) {
  json_.StartObject();
  member("displayTimeUnit", "ns");
  begin_object("otherData");
  member("machine", machine);
  json_.EndObject();
  json_.Key("traceEvents");
  json_.StartArray();
  flush();
}

void trace_writer::begin_object(const char* key) {
  json_.Key(key);
  json_.StartObject();
}

void trace_writer::member(std::string_view key, std::string_view value) {
  json_.Key(key.data(), static_cast<rapidjson::SizeType>(key.size()));
  const auto put = [this](std::string_view valid) {
    json_.String(valid.data(), static_cast<rapidjson::SizeType>(valid.size()));
  };
  const bool is_ascii =
      std::ranges::all_of(value, [](char each) { return static_cast<unsigned char>(each) < 0x80; });
  is_ascii ? put(value) : put(valid_utf8(value));
}

void trace_writer::member(std::string_view key, std::size_t value) {
  json_.Key(key.data(), static_cast<rapidjson::SizeType>(key.size()));
  json_.Uint64(value);
}

/// In microseconds, as two integers: they are much quicker to write than a double.
void trace_writer::time(std::string_view key, nanoseconds value) {
  json_.Key(key.data(), static_cast<rapidjson::SizeType>(key.size()));
  std::array<char, 24> digits{};
  value = std::max<nanoseconds>(value, 0);
  char* point = std::to_chars(digits.begin(), digits.end() - 4, value / 1000).ptr;
  std::to_chars(point, point + 4, 1000 + value % 1000);
  *point = '.';
  json_.RawValue(digits.data(), point + 4 - digits.data(), rapidjson::kNumberType);
}

void trace_writer::begin(std::string_view phase, std::string_view name, const track& where) {
  json_.StartObject();
  member("ph", phase);
  member("name", name);
  member("pid", where.processor.index());
  // Perfetto takes a thread's number to be unique among all processes.
  member("tid", where.number * (max_devices + 2) + where.processor.index() + max_devices + 2);
}

void trace_writer::end() {
  json_.EndObject();
  buffer_.Put('\n');
  if (buffer_.size() > most_buffered) flush();
}

void trace_writer::end_with_arguments() {
  json_.EndObject();
  end();
}

void trace_writer::name_track(const track& where) {
  if (!named_.insert(where).second) return;
  for (const auto& [kind, name] : {std::pair("process_name", where.processor.name()),
                                   std::pair("thread_name", track_name(where))}) {
    begin("M", kind, where);
    begin_object("args");
    member("name", name);
    end_with_arguments();
  }
}

void trace_writer::begin_slice(std::string_view category, std::string_view name,
                               const run_span& span) {
  name_track(span.where);
  begin("X", name, span.where);
  member("cat", category);
  time("ts", span.start);
  time("dur", span.end - span.start);
  begin_object("args");
}

void trace_writer::add(const event& done, const std::string* failure) {
  begin_slice(done.copy ? "copy" : "task", done.name, done.span);
  if (const transfer_details* copy = done.copy.get()) {
    member("data", copy->array);
    member("region", to_string(copy->cells, copy->rank));
    member("bytes", copy->bytes);
    member("from", copy->from);
    member("to", copy->to);
    member("reason", reason_name(copy->reason));
    if (copy->is_staged) member("route", "staged: the host's memory is pageable");
  } else {
    member("task", done.task_number);
    if (!done.reads.empty()) member("reads", done.reads);
    if (!done.writes.empty()) member("writes", done.writes);
  }
  if (done.within) member("section", done.within->path());
  if (done.tiled_in) member("chain", *done.tiled_in);
  if (done.is_replayed) {
    member("rounds", done.times.load());
    member("time", "an estimated share of the replay");
  }
  if (failure != nullptr) member("failure", *failure);
  end_with_arguments();
  add_arrows(done);
}

/// Only from the last on each track, since that one follows the others.
void trace_writer::add_arrows(const event& to) {
  sources_.clear();
  for (const event_pointer& each : to.after) {
    if (each->is_hidden || each->span.start > to.span.start) continue;
    const auto same = std::ranges::find(sources_, each->span.where,
                                        [](const event* one) { return one->span.where; });
    if (same == sources_.end()) {
      sources_.push_back(each.get());
    } else if ((*same)->span.end < each->span.end) {
      *same = each.get();
    }
  }
  for (const event* from : sources_) {
    ++arrows_;
    for (const event* side : {from, &to}) {
      begin(side == from ? "s" : "f", "after", side->span.where);
      member("cat", "dependency");
      member("id", arrows_);
      time("ts", side->span.start);
      if (side != from) member("bp", "e");
      end();
    }
  }
}

void trace_writer::add_help(const event& loop, const run_span& span) {
  begin_slice("help", loop.name, span);
  member("task", loop.task_number);
  end_with_arguments();
}

void trace_writer::add_replay(const run_span& span, std::size_t operations, std::size_t rounds) {
  begin_slice("replay", "replay", span);
  member("operations", operations);
  member("rounds", rounds);
  end_with_arguments();
}

void trace_writer::add(const memory_sample& sample) {
  begin("C", "memory at " + sample.place, {sample.processor});
  time("ts", sample.time);
  begin_object("args");
  member("bytes", sample.bytes);
  end_with_arguments();
}

void trace_writer::flush() {
  if (buffer_.size() == 0) return;
  file_.append(buffer_.text(), json_.IsComplete() ? "" : "]}");
  buffer_.clear();
}

void trace_writer::finish() {
  json_.EndArray();
  json_.EndObject();
  flush();
}

}  // namespace placid::detail
