#include "report/frameworks/long_work.h"

#include <re2/re2.h>

#include <string>

namespace sprof::report {

bool names_long_work(std::string_view name) {
  static const RE2 kWords(
      "(?i)(^|[^a-z])(save|saving|checkpoint|ckpt|snapshot|dump|export|upload|push_to_hub|eval|"
      "valid|val($|[^a-z])|metric|compile)");
  // A method's class, or the function around a nested one, says little of what it does.
  return RE2::PartialMatch(std::string(name.substr(name.rfind('.') + 1)), kWords);
}

}  // namespace sprof::report
