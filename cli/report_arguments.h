#pragma once

#include "report/filters/selection.h"
#include "report/loading/loader.h"
#include "report/views/table.h"

namespace sprof::cli {

struct View {
  const char* flag;
  const char* help;
  report::Table (*build)(const report::Selection&);
};

struct ReportArguments {
  std::vector<std::string> files;
  const View* view = nullptr;
  std::optional<std::string> callers;
  std::optional<std::string> source;
  bool resources = false;
  bool by_step = false;
  report::Filters filters;
  std::string from;
  std::string to;
  std::string steps;
  bool steady = false;
  std::vector<std::string> your_code;
  std::string metric;
  std::string at;
  std::string format;
  std::string unit = "samples";
  std::string output;
  std::optional<size_t> limit;
  bool full_names = false;
  bool no_source = false;
  bool with_arguments = false;
};

// What `sprof report` has made of its arguments, for the outputs that load a profile their own way.
struct ReportRequest {
  const ReportArguments& arguments;
  std::string format;
  report::LoadOptions options;
  std::function<report::Metric(const report::Profile&)> choose_metric;
};

}  // namespace sprof::cli
