#include "sampler/stacks/parallel_frames.h"

#include "sampler/stacks/openmp_symbols.h"
#include "tests/unit/support.h"

namespace sprof::sampler {
namespace {

// Leaf first, 0x100 apart: a for the agent, b for a barrier, e for an eval call, o for the OpenMP
// runtime, p for a pool's code, w for such that waits, s for libc, y for its sched_yield, and u for
// the user's code.
NativeFrames frames_of(std::string_view letters) {
  NativeFrames frames;
  for (const char letter : letters) {
    NamedNativeFrame& frame = frames.emplace_back();
    frame.frame.position = static_cast<unsigned char>(letter);
    frame.sp = 0x100 * frames.size();
    frame.is_barrier = letter == 'b';
    frame.is_eval = letter == 'e';
    if (letter == 'a') frame.library = Library::kAgent;
    if (letter == 's' || letter == 'y') frame.library = Library::kSystem;
    if (letter == 'p') frame.pool = PoolRole::kMember;
    if (letter == 'w') frame.pool = PoolRole::kWaits;
    if (letter == 'y') frame.pool = PoolRole::kYields;
    if (letter == 'o' || letter == 'b') frame.library = Library::kOpenMp;
  }
  return frames;
}

std::string letters_of(const NativeFrames& frames) {
  std::string letters;
  for (const NamedNativeFrame& frame : frames) letters += static_cast<char>(frame.frame.position);
  return letters;
}

TEST_CASE("spinning is waiting in the runtime, and not its other work", "[parallel]") {
  CHECK(is_spinning(frames_of("sooass"), true, false));
  CHECK(is_spinning(frames_of("ooau"), true, true));
  CHECK(is_spinning(frames_of("obuaoass"), true, false));

  CHECK_FALSE(is_spinning(frames_of("oo"), false, false));
  CHECK_FALSE(is_spinning(frames_of("boau"), true, false));  // Starting a team.
  CHECK_FALSE(is_spinning(frames_of("uooau"), true, true));  // A task, run at the barrier.
  CHECK_FALSE(is_spinning(frames_of("sass"), true, false));
}

TEST_CASE("a pool spins in its idle loop, in its waits and where it yields", "[parallel]") {
  CHECK(is_spinning_in_pool(frames_of("pass"), true));
  CHECK(is_spinning_in_pool(frames_of("wpu"), true));
  CHECK(is_spinning_in_pool(frames_of("yppu"), true));

  CHECK_FALSE(is_spinning_in_pool(frames_of("p"), false));  // A routine that does not unwind.
  CHECK_FALSE(is_spinning_in_pool(frames_of("pwpass"), true));
  CHECK_FALSE(is_spinning_in_pool(frames_of("swpu"), true));  // Allocating.
  CHECK_FALSE(is_spinning_in_pool(frames_of("yu"), true));
}

TEST_CASE("a worker keeps the frames below its entry, unless they are cut", "[parallel]") {
  NativeFrames frames = frames_of("uuaaoass");
  CHECK_FALSE(keep_share(frames, 0x900));
  CHECK(letters_of(frames) == "uuaaoass");
  CHECK(keep_share(frames, 0x408));
  CHECK(letters_of(frames) == "uu");
}

TEST_CASE("the agent's frames are hidden where they only pass a call on", "[parallel]") {
  NativeFrames frames = frames_of("auaaoauas");
  hide_wrappers(frames);
  CHECK(letters_of(frames) == "auous");

  frames = frames_of("saau");
  hide_wrappers(frames);
  CHECK(letters_of(frames) == "su");
}

TEST_CASE("an owner loses the Python frames of its own share", "[parallel]") {
  const bool by_order = GENERATE(false, true);
  NativeFrames native = frames_of("aues");
  std::vector<NamedPythonFrame> python = {{{nullptr, 2}, by_order ? 0U : 0x80U},
                                          {{nullptr, 1}, by_order ? 0U : 0x308U}};
  keep_above_team(native, python, by_order);

  CHECK(letters_of(native) == "ues");
  REQUIRE(python.size() == 1);
  CHECK(python[0].frame.position == 1);
}

TEST_CASE("runtimes are known by their files", "[parallel]") {
  CHECK(is_openmp_runtime("/site/scikit_learn.libs/libgomp-a34b3233.so.1.0.0"));
  CHECK(is_openmp_runtime("/opt/lib/libiomp5.so"));
  CHECK_FALSE(is_openmp_runtime("/opt/libomp.d/libomptarget.so"));
}

}  // namespace
}  // namespace sprof::sampler
