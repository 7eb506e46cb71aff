// placid-info: the machine that a Placid program would find here.
#include <CLI/CLI.hpp>
#include <iostream>

#include "printing.hpp"

int main(int argc, char** argv) try {
  CLI::App arguments(
      "Shows the machine that a Placid program would use, as PLACID_MACHINE chooses it.\n"
      "The exit status is 1 if a runtime could not start.",
      "placid-info");
  bool measures = false;
  bool is_json = false;
  arguments.add_flag("--measure", measures, "Time a copy between each two places");
  arguments.add_flag("--json", is_json, "Print one JSON object, for scripts");
  arguments.set_version_flag("--version", PLACID_VERSION);
  CLI11_PARSE(arguments, argc, argv);
  const info::findings found = info::survey(measures);
  std::cout << (is_json ? info::as_json(found) : info::as_text(found)) << std::flush;
  return found.errors.empty() && std::cout ? 0 : 1;
} catch (const std::exception& problem) {
  std::cerr << "placid-info: " << problem.what() << '\n';
  return 1;
}
