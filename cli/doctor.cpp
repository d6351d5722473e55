#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/safe_text.h"
#include "cli/command.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/remedies.h"
#include "cli/terminal.h"
#include "report/output/json_text.h"

namespace sprof::cli {
namespace {

using doctor::Check;
using doctor::Place;
using doctor::Status;

// In the order of their enums.
constexpr std::array kPlaceNames = {"host", "docker", "kubernetes"};
constexpr std::array kStatusNames = {"ok", "missing", "untried", "broken"};

struct Arguments {
  std::string python;
  std::string place;
  std::string format = "text";
  std::string role;
};

const char* name_of(Place place) { return kPlaceNames.at(static_cast<size_t>(place)); }
const char* name_of(Status status) { return kStatusNames.at(static_cast<size_t>(status)); }

Place choose_place(const std::string& name) {
  for (const Place place : {Place::kHost, Place::kDocker, Place::kKubernetes}) {
    if (name == name_of(place)) return place;
  }
  return doctor::detect_place();
}

std::vector<Check> run_checks(const std::string& python_program) {
  const doctor::ScratchFolder scratch;
  std::vector<Check> checks = {check_recording(scratch)};
  const doctor::PythonCheck python =
      checks[0].status == Status::kOk
          ? check_python(python_program, scratch)
          : doctor::PythonCheck{Check{"Python"}.untried("it needs recording")};
  checks.push_back(python.check);
  for (const std::vector<Check>& group :
       {doctor::check_perf(), doctor::check_tracing(), check_gpu(python.module_folders, scratch)}) {
    checks.insert(checks.end(), group.begin(), group.end());
  }
  return checks;
}

void write_text(std::ostream& out, const std::vector<Check>& checks, Place place) {
  constexpr size_t kIndent = 9;
  const report::TextStyle style = stdout_style();
  for (const Check& check : checks) {
    write_wrapped(out,
                  fmt::format("{:{}}{}: {}", name_of(check.status), kIndent, check.name,
                              report::printable(check.found)),
                  style, kIndent);
    if (check.lost.empty()) continue;
    write_wrapped(out, fmt::format("{:{}}You lose: {}", "", kIndent, check.lost), style, kIndent);
    // Not wrapped, so that it can be pasted.
    out << fmt::format("{:{}}{} {}\n", "", kIndent, paint_heading("Remedy:", style),
                       report::printable(check.remedy.at(place)));
  }
  out << '\n';
  write_wrapped(out,
                fmt::format("{} Remedies are for {}; --for chooses host, docker or kubernetes.",
                            checks[0].status == Status::kOk ? "sprof can record here."
                                                            : "sprof cannot record here.",
                            place == Place::kHost ? "a plain host" : name_of(place)),
                style);
}

void write_json(std::ostream& out, const std::vector<Check>& checks, Place place) {
  nlohmann::ordered_json document = {{"place", name_of(place)}};
  for (const Check& check : checks) {
    document["checks"].push_back({{"name", check.name},
                                  {"status", name_of(check.status)},
                                  {"found", report::printable(check.found)},
                                  {"lost", check.lost},
                                  {"remedy", report::printable(check.remedy.at(place))}});
  }
  out << report::json_text(document, 2) << '\n';
}

int run(const Arguments& arguments) {
  if (!arguments.role.empty()) {
    arguments.role == "spinner" ? doctor::spin_briefly() : doctor::open_gpu();
    return 0;
  }
  const std::vector<Check> checks = run_checks(arguments.python);
  const Place place = choose_place(arguments.place);
  write_output("", [&](std::ostream& out) {
    (arguments.format == "json" ? write_json : write_text)(out, checks, place);
  });
  return checks[0].status == Status::kOk ? 0 : 1;
}

}  // namespace

Command add_doctor_command(CLI::App& app) {
  auto arguments = std::make_shared<Arguments>();
  CLI::App* parser =
      app.add_subcommand("doctor", "Try what works here, and say how to get the rest");
  parser->add_option("--python", arguments->python, "The job's Python, if not the one on PATH")
      ->type_name("PROGRAM");
  parser->add_option("--for", arguments->place, "Whose remedies to give; default: as detected")
      ->check(CLI::IsMember(kPlaceNames));
  parser->add_option("--format", arguments->format, "Default: text")
      ->check(CLI::IsMember({"text", "json"}));
  parser->add_option("--act-as", arguments->role)
      ->check(CLI::IsMember({"spinner", "gpu-user"}))
      ->group("");
  parser->footer(
      "It changes nothing, and exits with 1 only if sprof cannot record at all.\n\n"
      "Examples:\n  sprof doctor\n  sprof doctor --python .venv/bin/python --for kubernetes");
  return {parser, [arguments](const auto& /*from_dashes*/) { return run(*arguments); }};
}

}  // namespace sprof::cli
