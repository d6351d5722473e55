// Writes JSON values, and flat objects as lines of CSV.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <ostream>

namespace sprof::report {

using Json = nlohmann::ordered_json;

// Valid whatever bytes its strings hold. It is on one line unless an indent is given.
[[nodiscard]] std::string json_text(const Json& value, int indent = -1);

void write_csv_names(std::ostream& out, const Json& fields);
void write_csv_values(std::ostream& out, const Json& fields);

}  // namespace sprof::report
