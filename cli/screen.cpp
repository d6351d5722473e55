#include "cli/screen.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <csignal>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace sprof::cli {
namespace {

// The alternate screen, without a cursor.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l";
constexpr std::string_view kLeave = "\x1b[0m\x1b[?25h\x1b[?1049l";
constexpr int kFatalSignals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGABRT, SIGSEGV,
                                 SIGBUS, SIGFPE,  SIGILL, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};

termios g_original{};

// These two are async-signal-safe.
void enter() {
  termios keys = g_original;
  keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  keys.c_cc[VMIN] = 1;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &keys);
  std::ignore = write_all(STDOUT_FILENO, kEnter);
}

void leave() {
  std::ignore = write_all(STDOUT_FILENO, kLeave);
  ::tcsetattr(STDIN_FILENO, TCSANOW, &g_original);
}

void handle(int signal, void (*handler)(int), int flags = 0) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  ::sigaction(signal, &action, nullptr);
}

void on_fatal_signal(int signal) {
  leave();
  ::raise(signal);
}

void on_suspend(int /*signal*/) {
  leave();
  ::raise(SIGSTOP);
  enter();
}

}  // namespace

Screen::Screen() {
  if (::isatty(STDOUT_FILENO) == 0 || ::tcgetattr(STDIN_FILENO, &g_original) != 0) {
    throw Error("top needs a terminal. Add --once to print one screen, or use `sprof report`.");
  }
  for (const int signal : kFatalSignals)
    handle(signal, on_fatal_signal, static_cast<int>(SA_RESETHAND));
  handle(SIGTSTP, on_suspend);
  handle(SIGWINCH, [](int /*signal*/) {});  // Ends the wait for a key.
  enter();
}

Screen::~Screen() {
  leave();
  for (const int signal : kFatalSignals) handle(signal, SIG_DFL);
  handle(SIGTSTP, SIG_DFL);
}

size_t Screen::height() {
  winsize size{};
  return ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row != 0 ? size.ws_row : 24;
}

void Screen::draw(std::string_view text) {
  // Each line is cleared as it is rewritten, which does not flicker.
  std::string frame;
  for (size_t row = 1, rows = height(); row <= rows; ++row) {
    frame += fmt::format("\x1b[{}H\x1b[K{}", row, take_until(text, '\n'));
  }
  std::ignore = write_all(STDOUT_FILENO, frame);
}

std::optional<char> Screen::read_key(int timeout_ms) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  if (::poll(&input, 1, timeout_ms) != 1) return std::nullopt;
  char key = 0;
  return ::read(STDIN_FILENO, &key, 1) == 1 ? key : 'q';
}

}  // namespace sprof::cli
