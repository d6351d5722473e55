#include "sampler/stacks/program_image.h"

#include <unistd.h>

#include "tests/unit/support.h"

namespace sprof::sampler {
namespace {

TEST_CASE("a look that finds other modules than the one sought asks for a new unwinding",
          "[image]") {
  constexpr uint64_t kUnmapped = 1 << 20;
  symbolizer::ModuleCache cache;
  ProgramImage image(::getpid());
  REQUIRE_FALSE(image.modules.is_generated_code(kUnmapped));

  CHECK(image.look_for_unknown_code(cache, std::nullopt));
  CHECK_FALSE(image.modules.mappings().empty());
  CHECK(image.modules.find(kUnmapped) == nullptr);
}

}  // namespace
}  // namespace sprof::sampler
