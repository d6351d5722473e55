#include "sampler/stacks/names/pickled_code.h"

#include "tests/unit/support.h"

namespace sprof::python {
namespace {

constexpr std::string_view kSource = R"(import joblib
def task(i):
    return [lambda: j for j in range(i)]
class Model:
    @staticmethod
    async def fit(): pass
)";

std::string file_of(PickledCode& code, const std::string& file, uint32_t first_line) {
  recording::Function function{recording::FunctionKind::kPython, "task", file};
  code.restore_file(function, first_line, "/");
  return function.file;
}

TEST_CASE("a definition is known by its name, its scope and its line", "[python]") {
  CHECK(defines_at(kSource, "task", 2));
  CHECK(defines_at(kSource, "task.<locals>.<lambda>", 3));
  CHECK(defines_at(kSource, "task.<locals>.<listcomp>", 3));
  CHECK(defines_at(kSource, "Model.fit", 5));

  CHECK_FALSE(defines_at(kSource, "task", 3));
  CHECK_FALSE(defines_at(kSource, "tas", 2));
  CHECK_FALSE(defines_at(kSource, "Other.fit", 5));
  CHECK_FALSE(defines_at(kSource, "task", 99));
}

TEST_CASE("pickled code gets a file only if one alone defines it", "[python]") {
  const test::ScratchFile script(kSource);
  const test::ScratchFile twin(kSource);
  PickledCode code;
  CHECK(file_of(code, "<dynamic-code>", 2) == "<dynamic-code>");

  CHECK(file_of(code, script.path(), 2) == script.path());
  CHECK(file_of(code, "<dynamic-code>", 2) == script.path());
  CHECK(file_of(code, "<dynamic-code>", 4) == "<dynamic-code>");

  CHECK(file_of(code, twin.path(), 2) == twin.path());
  CHECK(file_of(code, "<dynamic-code>", 2) == "<dynamic-code>");
}

}  // namespace
}  // namespace sprof::python
