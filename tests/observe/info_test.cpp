// placid-info, and a profiler's view, from outside the process.
#include <nlohmann/json.hpp>

#include "../programs/info/watchdog.hpp"
#include "support/files.hpp"
#include "support/machines.hpp"

namespace placid::testing {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;

outcome run_info(const std::string& variables, const std::string& arguments = "") {
  return run_command(variables + " exec " + built("programs/placid-info") + ' ' + arguments);
}

TEST(placid_info, lists_devices_and_their_links) {
  const outcome text = run_info("PLACID_MACHINE=sim:devices=2,memory=64M,peers=none");
  EXPECT_EQ(text.status, 0);
  EXPECT_THAT(text.output, AllOf(HasSubstr("dev1"), HasSubstr("64 MiB"), HasSubstr("no peer links"),
                                 HasSubstr("VMM")));
  const json found =
      json::parse(run_info("PLACID_MACHINE=sim:devices=2,memory=64M", "--json").output);
  EXPECT_EQ(found["devices"][1]["bytes"], 64 << 20);
  EXPECT_EQ(found["devices"][1]["peers"], json::array({"dev0"}));
  EXPECT_EQ(found["driver"]["simulated"], true);
  EXPECT_EQ(found["links"], json::array());
}

TEST(placid_info, measures_the_speeds_that_a_virtual_clock_states_and_writes_no_trace) {
  const temporary_folder folder;
  const outcome done = run_info("PLACID_TRACE='" + folder / "run.json" +
                                    "' PLACID_MACHINE=sim:devices=2,host_link=10G,peer_link=100G",
                                "--json --measure");
  const json links = json::parse(done.output)["links"];
  ASSERT_EQ(links.size(), 6) << done.output;
  for (const json& each : links) {
    const double stated =
        (each["from"] == "host" || each["to"] == "host" ? 10.0 : 100.0) * (1 << 30);
    EXPECT_NEAR(each["bytes_per_second"].get<double>(), stated, stated / 10) << each;
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "run.json"));
}

/// The failed checks, as "name: setting".
std::vector<std::string> failures_in(const json& found) {
  std::vector<std::string> failed;
  for (const json& each : found["checks"]) {
    if (each["outcome"] == "failed")
      failed.push_back(each["name"].get<std::string>() + ": " +
                       each["avoided_by"].get<std::string>());
  }
  return failed;
}

using checked_machine = on_machine;
INSTANTIATE_TEST_SUITE_P(on, checked_machine,
                         ::testing::Values("host", "sim:devices=4,memory=4M",
                                           "sim:devices=3,memory=4M,unlinked=0-1,driver=12.0",
                                           "cuda:devices=4",
                                           "cuda:devices=2,peers=none,driver=12.0"),
                         name_machine);

TEST_P(checked_machine, passes) {
  const outcome done = run_info("PLACID_MACHINE=" + GetParam(), "--check");
  EXPECT_EQ(done.status, 0) << done.output;
  EXPECT_THAT(done.output, AllOf(HasSubstr("passed    halos"), HasSubstr("passed    a reduction"),
                                 HasSubstr("checks    0 of")));
  if (devices() < 4) return;
  EXPECT_THAT(done.output, AllOf(HasSubstr("passed    dev3 -> dev0"), HasSubstr("GB/s"),
                                 ::testing::Not(HasSubstr("skipped"))));
}

TEST(placid_info, names_the_links_that_corrupt_and_a_setting_that_avoids_them) {
  const std::string broken = "PLACID_MACHINE=sim:corrupts=1-2+0-1,devices=3,memory=4m";
  const outcome done = run_info(broken, "--check --json");
  EXPECT_EQ(done.status, 1);
  const std::string first = broken + ",unlinked=0-1";
  const std::string both = first + "+1-2";
  EXPECT_THAT(failures_in(json::parse(done.output)),
              ::testing::IsSupersetOf({"dev0 -> dev1: " + first, "dev1 -> dev0: " + first,
                                       "dev1 -> dev2: " + both, "dev2 -> dev1: " + both,
                                       "halos: " + both}));
  EXPECT_EQ(run_info(both, "--check").status, 0);
}

TEST(placid_info, says_when_a_setting_only_keeps_a_check_from_running) {
  const std::string broken = "PLACID_MACHINE=sim:corrupts=0-1,devices=2,memory=4m";
  EXPECT_THAT(
      run_info(broken, "--check").output,
      AllOf(HasSubstr("unlinked=0-1 avoids it\n"),
            HasSubstr("avoids it, but the check is then skipped: no two devices are linked")));
  EXPECT_THAT(run_info(broken, "--check --json").output,
              HasSubstr(R"("then_skipped": "no two devices are linked")"));
}

TEST(placid_info, ends_a_step_that_hangs_and_names_it) {
  using namespace std::chrono_literals;
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto hang = [] {
    info::watchdog timer(10ms);
    timer.pause();
    std::this_thread::sleep_for(50ms);
    timer.begin("dev0 -> dev1");
    std::this_thread::sleep_for(1min);
  };
  EXPECT_EXIT(hang(), ::testing::ExitedWithCode(1), "dev0 -> dev1\" has hung.*peers=none");
}

TEST(placid_info, names_what_failed_its_trial) {
  const outcome done =
      run_info("PLACID_MACHINE=sim:devices=2,memory=4M,pinning=fails,links=pcie,corrupts=0-1",
               "--check --json");
  EXPECT_EQ(done.status, 1);
  const json found = json::parse(done.output);
  ASSERT_EQ(failures_in(found).size(), 2U);
  EXPECT_THAT(found["checks"][0]["why"].get<std::string>(), HasSubstr("GPUs 0 and 1"));
  EXPECT_THAT(found["checks"][1]["why"].get<std::string>(), HasSubstr("host pages"));
  EXPECT_EQ(run_info(found["checks"][1]["avoided_by"].get<std::string>(), "--check").status, 0);
}

TEST(placid_info, fails_its_check_if_it_finds_no_gpu) {
  const outcome done = run_info("CUDA_VISIBLE_DEVICES= PLACID_MACHINE=", "--check");
  EXPECT_EQ(done.status, 1);
  EXPECT_THAT(done.output, HasSubstr("failed    finding a GPU"));
}

TEST(placid_info, checks_a_composite_that_leaves_out_the_first_device) {
  EXPECT_THAT(run_info("PLACID_MACHINE=sim:devices=3,memory=4M,unlinked=0-1+0-2", "--check").output,
              HasSubstr("passed    a composite"));
}

TEST(placid_info, says_why_there_is_no_gpu) {
  const outcome relaxed = run_info("CUDA_VISIBLE_DEVICES= PLACID_MACHINE=", "--json");
  EXPECT_EQ(relaxed.status, 0);
  EXPECT_THAT(json::parse(relaxed.output)["why_no_gpu"].get<std::string>(),
              HasSubstr("CUDA driver"));
  const outcome strict = run_info("CUDA_VISIBLE_DEVICES= PLACID_MACHINE=cuda");
  EXPECT_EQ(strict.status, 1);
  EXPECT_THAT(strict.output, HasSubstr("CUDA driver"));
}

TEST(placid_info, reports_every_wrong_variable_at_once) {
  const outcome done = run_info(
      "PLACID_MACHINE=host PLACID_BUGDET=1G PLACID_HOME=/ PLACID_REPORT='a \"b\"'", "--json");
  EXPECT_EQ(done.status, 1);
  const json found = json::parse(done.output);
  EXPECT_THAT(found["errors"].dump(), AllOf(HasSubstr("the nearest is PLACID_BUDGET"),
                                            HasSubstr("PLACID_REPORT is on or off")));
  EXPECT_THAT(found["warnings"].dump(), HasSubstr("PLACID_HOME"));
  EXPECT_EQ(found["variables"]["PLACID_REPORT"], "a \"b\"");
}

TEST(placid_info, finds_a_trace_that_cannot_be_written) {
  for (const std::string path : {"/no/such/folder.json", "."}) {
    const outcome done = run_info("PLACID_MACHINE=host PLACID_TRACE=" + path);
    EXPECT_EQ(done.status, 1);
    EXPECT_THAT(done.output, HasSubstr("cannot write " + path));
  }
}

TEST(profilers, are_given_a_range_for_each_task) {
  if (json::parse(run_info("", "--json").output)["nvtx"] == false)
    GTEST_SKIP() << "built without NVTX";
  const outcome done =
      run_command("NVTX_INJECTION64_PATH=" + built("tests/libnvtx_listener.so") +
                  " PLACID_MACHINE=sim " + built("examples/cholesky") + " --n 64 --tile 32");
  EXPECT_EQ(done.status, 0);
  EXPECT_THAT(done.output, AllOf(HasSubstr("<Placid: potrf>"), HasSubstr("<Placid: the copy of ")));
}

}  // namespace
}  // namespace placid::testing
