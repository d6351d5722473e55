#pragma once

#include <ostream>

#include "report/filters/selection.h"
#include "report/views/table.h"

namespace sprof::report {

struct TextStyle {
  size_t width = 0;  // Zero if lines may be of any length.
  bool colour = false;
  size_t row_limit = 30;  // Zero for every row.
  bool mentions_omitted_rows = true;
};

void write_title(std::ostream& out, const Profile& profile, const TextStyle& style);
// What was recorded, and how much of it is selected.
void write_text_header(std::ostream& out, const Selection& selection, const TextStyle& style);

void write_text_table(std::ostream& out, const Table& table, const Selection& selection,
                      const TextStyle& style);

// Colours are the parameters of a terminal's escape sequence. An empty one paints nothing.
constexpr std::string_view kBold = "1";
constexpr std::string_view kDim = "2";
[[nodiscard]] std::string paint(std::string_view text, std::string_view colour,
                                const TextStyle& style);
// The user's own code stands out.
[[nodiscard]] std::string paint_name(std::string_view name, bool is_users, const TextStyle& style);
[[nodiscard]] std::string paint_heading(std::string_view text, const TextStyle& style);

// Writes text over as many lines as the width requires, with `indent` before all but the first.
void write_wrapped(std::ostream& out, std::string_view text, const TextStyle& style,
                   size_t indent = 0);

}  // namespace sprof::report
