#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "sampler/sources/perf/events.h"

namespace sprof::cli {
namespace {

constexpr size_t kNameWidth = 26;

// Zero if the event can be sampled, otherwise an errno.
int try_listing(const sampler::EventListing& listing) {
  // Some events cannot be encoded without one of their variants.
  for (const std::string& suffix :
       {std::string(), listing.variants.empty() ? "" : ":" + listing.variants[0]}) {
    try {
      return sampler::try_sampling(sampler::resolve_event(listing.name + suffix));
    } catch (const Error&) {
      continue;
    }
  }
  return EINVAL;
}

void write_list(std::ostream& out) {
  const report::TextStyle style = stdout_style();
  const auto write_event = [&](const std::string& name, const std::string& text) {
    write_wrapped(out, fmt::format("  {:{}} {}", name, kNameWidth, text), style, kNameWidth + 3);
  };
  out << "Events for `sprof record -e EVENT`:\n";
  write_event("cpu-clock", "CPU time, which every recording has");

  std::vector<std::string> privileged;
  std::string last_description;
  for (const sampler::EventListing& listing : sampler::list_events()) {
    const bool is_alias =
        listing.description == std::exchange(last_description, listing.description);
    if (sampler::names_cpu_time(listing.name) || (is_alias && !listing.of_processor)) continue;
    const int error = try_listing(listing);
    if (error == EACCES && !listing.of_processor) privileged.push_back(listing.name);
    if (error != 0) continue;
    std::string text = listing.description;
    if (!listing.variants.empty()) text += fmt::format(" [:{}]", fmt::join(listing.variants, " :"));
    write_event(listing.name, text);
  }

  if (const int error = sampler::try_sampling(sampler::resolve_event("page-faults"))) {
    out << '\n';
    write_wrapped(out, "Perf events are refused: " + sampler::explain_perf_error(error) + ".",
                  style);
    return;
  }
  if (!privileged.empty()) {
    out << '\n';
    write_wrapped(
        out, fmt::format("With root or CAP_PERFMON also: {}.", fmt::join(privileged, ", ")), style);
  }
  if (sampler::try_sampling(sampler::resolve_event("cycles")) != 0) {
    out << '\n';
    write_wrapped(out,
                  "This machine has no hardware counters (PMU), so events such as cycles and "
                  "cache-misses are not available.",
                  style);
  }
}

}  // namespace

Command add_list_command(CLI::App& app) {
  CLI::App* parser = app.add_subcommand("list", "Show the events that can be sampled here");
  parser->footer("Example:\n  sprof list | grep -i cache");
  return {parser, [](const auto& /*from_dashes*/) {
            write_output("", write_list);
            return 0;
          }};
}

}  // namespace sprof::cli
