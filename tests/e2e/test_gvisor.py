"""The recorder tells its agents apart where Unix sockets give credentials as gVisor's did."""

from harness import SYSTEM_PYTHON
from install_harness import PRELUDE, run_script


def as_in_gvisor(sprof, **variables):
    return {"LD_PRELOAD": sprof.program("libgvisor_sockets.so")} | variables


def record(sprof, program, env):
    (sprof.directory / "job.py").write_text(PRELUDE.replace("import sprof", "") + program)
    return sprof.record(SYSTEM_PYTHON, "job.py", env=env)


def test_each_process_keeps_its_own_samples(user):
    program = """
child = os.fork()
if child == 0:
    before()
    sys.exit()
os.waitpid(child, 0)
after()
print(os.getpid(), child)
"""
    parent, child = record(user, program, as_in_gvisor(user)).stdout.split()

    assert user.stacks("--pid", parent).having(r";after \(").seconds > 0.1
    assert user.stacks("--pid", child).having(r";before \(").seconds > 0.1


def test_a_block_begun_by_a_later_thread_belongs_to_its_process(user):
    program = """
import threading

def profiled():
    with sprof.profile(quiet=True):
        with sprof.region("marked"):  # Only an agent can tell of a region.
            after()

thread = threading.Thread(target=profiled)
thread.start()
thread.join()
print(os.getpid())
"""
    pid = run_script(user, PRELUDE + program, env=as_in_gvisor(user)).stdout.strip()

    assert user.stacks("--pid", pid, "--region", "marked").having(r";after \(").seconds > 0.1


def test_an_agent_that_the_kernel_does_not_name_is_left_out(user):
    result = record(user, "after()\nprint('ran')", as_in_gvisor(user, SENDERS_HAVE_GONE="1"))

    assert result.stdout == "ran\n"
    assert not user.stacks().having(r";after \(")
