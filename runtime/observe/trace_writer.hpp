// The timeline, in the Chrome trace format.
#pragma once

#include <set>
#include <string_view>

#include "observe/event.hpp"
#include "observe/json_buffer.hpp"
#include "observe/output_file.hpp"
#include "observe/rapidjson.hpp"

namespace placid::detail {

/// A processor is a "process", and its threads or lanes are "threads". The file is whole JSON after
/// every flush(), so a program that crashes leaves a trace that opens.
class trace_writer {
public:
  trace_writer(output_file& file, const std::string& machine);

  /// With arrows from the events that it comes after. `failure` is null if it had none.
  void add(const event& done, const std::string* failure);
  void add_help(const event& loop, const run_span& span);
  void add_replay(const run_span& span, std::size_t operations, std::size_t rounds);
  void add(const memory_sample& sample);

  void flush();
  void finish();

private:
  void begin_object(const char* key);
  void member(std::string_view key, std::string_view value);
  void member(std::string_view key, std::size_t value);
  void time(std::string_view key, nanoseconds value);

  void begin(std::string_view phase, std::string_view name, const track& where);
  void end();
  /// Leaves its arguments open.
  void begin_slice(std::string_view category, std::string_view name, const run_span& span);
  void end_with_arguments();
  void name_track(const track& where);
  void add_arrows(const event& to);

  output_file& file_;
  json_buffer buffer_;
  rapidjson::Writer<json_buffer> json_{buffer_};
  std::set<track> named_;
  std::vector<const event*> sources_;
  std::size_t arrows_ = 0;
};

}  // namespace placid::detail
