// Tables for programs to read. They hold every row.
#pragma once

#include <ostream>

#include "report/filters/selection.h"
#include "report/output/json_text.h"
#include "report/views/table.h"

namespace sprof::report {

void assign(Json& field, const Row::Value& value);

// Further tables go under their views' names, beside the first one's keys, as do those of
// `further`.
void write_json(std::ostream& out, std::span<const Table> tables, const Selection& selection,
                const Json* further = nullptr);

void write_csv(std::ostream& out, const Table& table, const Selection& selection);

}  // namespace sprof::report
