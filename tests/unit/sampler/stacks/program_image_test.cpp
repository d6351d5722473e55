#include "sampler/stacks/program_image.h"

#include <unistd.h>

#include "tests/unit/support.h"

namespace sprof::sampler {
namespace {

TEST_CASE("a look that finds other binaries than the one sought asks for a new unwinding",
          "[image]") {
  constexpr symbolizer::RuntimeAddress kUnmapped(1 << 20);
  symbolizer::BinaryCache cache;
  ProgramImage image(::getpid());
  REQUIRE_FALSE(image.binaries.is_generated_code(kUnmapped));

  CHECK(image.look_for_unknown_code(cache, std::nullopt));
  CHECK_FALSE(image.binaries.mappings().empty());
  CHECK(image.binaries.find(kUnmapped) == nullptr);
}

}  // namespace
}  // namespace sprof::sampler
