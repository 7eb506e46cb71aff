// Writes the findings as lines of text, or as one JSON object.
#include "printing.hpp"

#include "base/text.hpp"
#include "execute/timing/profiler_range.hpp"
#include "observe/rapidjson.hpp"
#include "observe/users_text.hpp"

namespace info {

namespace {

using namespace placid::detail;

std::string version_of(const driver_info& driver) {
  return driver.simulated
             ? "simulated"
             : concat("CUDA ", driver.cuda_version / 1000, '.', driver.cuda_version % 1000 / 10);
}

std::string line(const std::string& heading, const std::string& text) {
  return concat(std::left, std::setw(10), heading, one_line(text), '\n');
}

std::string device_text(const device& each, std::size_t devices) {
  std::string text =
      concat("GPU ", each.gpu, ", ", each.hardware.name, ", ", size_text(each.hardware.memory));
  if (each.hardware.multiprocessors > 0)
    text += concat(", ", each.hardware.multiprocessors, " multiprocessors");
  if (devices == 1) return text;
  if (each.peers.empty()) return text + "; no peer links";
  if (each.peers.size() + 1 == devices) return text + "; linked to every other device";
  text += "; linked to";
  for (const std::string& peer : each.peers) text += ' ' + peer;
  return text;
}

const char* name_of(check_result::outcome found) {
  return std::array{"passed", "skipped", "failed"}[static_cast<std::size_t>(found)];
}

std::string check_text(const check_result& each) {
  if (each.why.empty()) return each.name;
  std::string text = concat(each.name, ": ", each.why);
  if (!each.avoided_by.empty()) text += concat("; ", each.avoided_by, " avoids it");
  if (!each.then_skipped.empty())
    text += concat(", but the check is then skipped: ", each.then_skipped);
  return text;
}

class json_writer : public rapidjson::PrettyWriter<rapidjson::StringBuffer> {
public:
  using PrettyWriter::PrettyWriter;

  void text(const std::string& value) { String(valid_utf8(value).c_str()); }

  json_writer& key(const char* name) {
    Key(name);
    return *this;
  }

  template <class Item, class Write>
  void list(const std::vector<Item>& items, Write write) {
    StartArray();
    for (const Item& each : items) write(each);
    EndArray();
  }

  void texts(const std::vector<std::string>& items) {
    list(items, [this](const std::string& each) { text(each); });
  }
};

}  // namespace

std::string as_text(const findings& found) {
  std::string text =
      line("Placid", concat(PLACID_VERSION, profiler_range::is_built_in() ? ", with" : ", without",
                            " NVTX ranges"));
  if (found.rank) text += line("rank", concat(*found.rank));
  if (!found.machine.empty())
    text += line("machine", found.machine) +
            line("host", size_text(found.host_memory) + " of memory and swap");
  if (!found.why_no_gpu.empty()) text += line("no GPU", found.why_no_gpu);
  if (found.driver) {
    text += line("driver", version_of(*found.driver));
    text += line("VMM", concat("pages of ", size_text(found.driver->page_bytes),
                               found.driver->pins_host_pages ? ", on devices and the host"
                                                             : ", on devices alone"));
  }
  for (const device& each : found.devices)
    text += line(each.place, device_text(each, found.devices.size()));
  for (const link_speed& each : found.speeds)
    text += line("link", concat(each.from, " -> ", each.to, "  ", std::fixed, std::setprecision(1),
                                each.bytes_per_second / 1e9, " GB/s"));
  for (const auto& [name, value] : found.variables)
    text += line("variable", concat(name, '=', value));
  for (const check_result& each : found.checks) text += line(name_of(each.found), check_text(each));
  if (!found.checks.empty())
    text += line("checks", concat(found.failed_checks(), " of ", found.checks.size(), " failed"));
  for (const std::string& each : found.warnings) text += line("warning", each);
  for (const std::string& each : found.errors) text += line("error", each);
  return text;
}

std::string as_json(const findings& found) {
  rapidjson::StringBuffer buffer;
  json_writer json(buffer);
  json.StartObject();
  json.key("version").text(PLACID_VERSION);
  json.key("nvtx").Bool(profiler_range::is_built_in());
  if (found.rank) json.key("rank").Int(*found.rank);
  json.key("machine").text(found.machine);
  json.key("why_no_gpu").text(found.why_no_gpu);
  json.key("host_bytes").Uint64(found.host_memory);
  if (found.driver) {
    json.key("driver").StartObject();
    json.key("simulated").Bool(found.driver->simulated);
    json.key("cuda_version").Int(found.driver->cuda_version);
    json.key("vmm_page_bytes").Uint64(found.driver->page_bytes);
    json.key("vmm_on_host").Bool(found.driver->pins_host_pages);
    json.EndObject();
  } else {
    json.key("driver").Null();
  }
  json.key("devices").list(found.devices, [&](const device& each) {
    json.StartObject();
    json.key("place").text(each.place);
    json.key("gpu").Int(each.gpu);
    json.key("name").text(each.hardware.name);
    json.key("bytes").Uint64(each.hardware.memory);
    json.key("multiprocessors").Int(each.hardware.multiprocessors);
    json.key("peers").texts(each.peers);
    json.EndObject();
  });
  json.key("links").list(found.speeds, [&](const link_speed& each) {
    json.StartObject();
    json.key("from").text(each.from);
    json.key("to").text(each.to);
    json.key("bytes_per_second").Double(each.bytes_per_second);
    json.EndObject();
  });
  json.key("checks").list(found.checks, [&](const check_result& each) {
    json.StartObject();
    json.key("name").text(each.name);
    json.key("outcome").text(name_of(each.found));
    json.key("why").text(each.why);
    json.key("avoided_by").text(each.avoided_by);
    json.key("then_skipped").text(each.then_skipped);
    json.EndObject();
  });
  json.key("variables").StartObject();
  for (const auto& [name, value] : found.variables) json.key(name.c_str()).text(value);
  json.EndObject();
  json.key("warnings").texts(found.warnings);
  json.key("errors").texts(found.errors);
  json.EndObject();
  return concat(buffer.GetString(), '\n');
}

std::string as_json_array(const std::vector<std::string>& objects) {
  rapidjson::StringBuffer buffer;
  json_writer json(buffer);
  json.list(objects, [&](const std::string& each) {
    json.RawValue(each.data(), each.size(), rapidjson::kObjectType);
  });
  return concat(buffer.GetString(), '\n');
}

}  // namespace info
