#include "report/output/json_text.h"

#include <nlohmann/json.hpp>

#include "base/safe_text.h"

namespace sprof::report {
namespace {

std::string csv_cell(const Json& value) {
  if (!value.is_string()) return json_text(value);
  std::string text = printable(value.get<std::string>());
  // A spreadsheet would run these as formulas.
  if (const size_t first = text.find_first_not_of(' ');
      first != std::string::npos && text.find_first_of("=+-@") == first) {
    text.insert(0, "'");
  }
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void write_csv_names(std::ostream& out, const Json& fields) {
  const char* separator = "";
  for (const auto& field : fields.items()) out << std::exchange(separator, ",") << field.key();
  out << '\n';
}

void write_csv_values(std::ostream& out, const Json& fields) {
  const char* separator = "";
  for (const Json& value : fields) out << std::exchange(separator, ",") << csv_cell(value);
  out << '\n';
}

}  // namespace sprof::report
