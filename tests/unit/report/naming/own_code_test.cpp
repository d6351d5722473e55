#include <set>

#include "report/naming/console_script.h"
#include "tests/unit/report/job.h"

namespace sprof::test {
namespace {

const std::string kRunpy = "_run_code@/usr/lib/python3.12/runpy.py";

// The files that are the user's, in a job with these stacks.
std::string own_files(const std::vector<std::string>& stacks,
                      const std::vector<std::string>& names = {}) {
  Job job;
  for (const std::string& stack : stacks) job.main().runs(10, stack);
  const report::Profile profile = report::load_profile(job.paths(), {.your_code = names});
  std::set<std::string> files;
  for (const report::Function& function : profile.functions) {
    if (function.is_users) files.insert(function.short_file);
  }
  std::string text;
  for (const std::string& file : files) text += file + ' ';
  for (const std::string& name : profile.unmatched_code) text += "no " + name;
  return text;
}

TEST_CASE("the package of the main module is the user's, unless it is a tool", "[own code]") {
  CHECK(own_files({kRunpy + kImport + ";<module>@proj/__init__.py",
                   kRunpy + ";<module>@proj/train.py;load@project/io.py"}) ==
        "proj/__init__.py proj/train.py ");
  CHECK(own_files({"<module>@proj/train.py"}) == "proj/train.py ");
  CHECK(own_files({kRunpy + ";<module>@torch/distributed/run.py"}).empty());
  CHECK(own_files({kRunpy + ";<module>@pytest/__main__.py;run@plugin/run.py"}).empty());
  CHECK(own_files({"<module>@train.py" + kImport + ";<module>@zoo/__init__.py"}) ==
        "/job/train.py ");
  CHECK(own_files({"[frames cut];<module>@zoo/__init__.py"}).empty());
}

TEST_CASE("the user names more by package or by path", "[own code]") {
  const std::vector<std::string> stacks = {"a@my_zoo/nets/a.py;b@my_zoo/b.py;c@my_zoo2/c.py"};
  CHECK(own_files(stacks, {"my-zoo"}) == "my_zoo/b.py my_zoo/nets/a.py ");
  CHECK(own_files(stacks, {"my_zoo.nets"}) == "my_zoo/nets/a.py ");
  CHECK(own_files(stacks, {"my_zoo.b"}) == "my_zoo/b.py ");
  CHECK(own_files(stacks, {"/site-packages/my_zoo2/"}) == "my_zoo2/c.py ");
  CHECK(own_files(stacks, {"zoo"}) == "no zoo");
}

TEST_CASE("an installer's stub is told from a script", "[own code]") {
  const std::string start = "#!/env/bin/python\nimport sys\nfrom proj.cli import main\n";
  const std::string end =
      "if __name__ == '__main__':\n"
      "    if sys.argv[0].endswith('.exe'):\n"
      "        sys.argv[0] = sys.argv[0][:-4]\n"
      "    sys.exit(main())\n";
  CHECK(report::package_of_console_script(start + end).value_or("none") == "proj");
  CHECK_FALSE(report::package_of_console_script(start + "prepare()\n" + end).has_value());
  CHECK_FALSE(report::package_of_console_script(start + "from zoo import net\n" + end).has_value());
  CHECK_FALSE(report::package_of_console_script("").has_value());
}

}  // namespace
}  // namespace sprof::test
