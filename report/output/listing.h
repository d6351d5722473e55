#pragma once

#include "report/output/text.h"
#include "report/views/annotation.h"

namespace sprof::report {

// The hottest lines, up to the style's limit, file by file and with the text around them.
void write_listing(std::ostream& out, const Annotation& annotation, const Selection& selection,
                   const TextStyle& style);

}  // namespace sprof::report
