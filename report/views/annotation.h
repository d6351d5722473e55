// The time of each source line of the code that a pattern names.
#pragma once

#include "report/filters/selection.h"
#include "report/naming/source_text.h"
#include "report/views/table.h"

namespace sprof::report {

struct AnnotatedLine {
  uint32_t frame = 0;  // One that is at this line.
  // A Python line's own time includes the native code and the kernels that it calls.
  Weights self{};
  Weights total{};
  std::map<uint32_t, uint64_t> gpu_ns_by_stall{};  // By the stall's function.
};

struct AnnotatedFile {
  std::string path;
  Weights total;
  std::map<uint32_t, AnnotatedLine> lines;

  // These are empty until read_text.
  SourceFile source;
  std::string doubt;  // See doubt_about.
};

struct Annotation {
  std::vector<AnnotatedFile> files;  // Heaviest first.
  Weights total;                     // Of the stacks that pass through them.
};

// For each frame, whether the pattern is found in its function's name, file or library.
[[nodiscard]] std::vector<bool> match_source(const Profile& profile, const std::string& pattern);

// A kernel's name also matches the stub that launches it, so only Python speaks against the GPU.
[[nodiscard]] bool is_gpu_code(const Profile& profile, const std::vector<bool>& matches);

// A matching kernel brings all the code that is inlined in it.
[[nodiscard]] Annotation annotate(const Selection& selection, const std::vector<bool>& matches);

void read_text(AnnotatedFile& file, const Profile& profile);

// For an annotation without a file: the reason and a remedy, as a predicate for the pattern.
[[nodiscard]] std::string explain_no_lines(const Profile& profile,
                                           const std::vector<bool>& matches);

[[nodiscard]] std::string describe_stalls(const Profile& profile, const AnnotatedLine& line);

[[nodiscard]] Table source_table(const Annotation& annotation, const Selection& selection);

}  // namespace sprof::report
