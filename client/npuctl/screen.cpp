#include "client/npuctl/screen.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <format>
#include <print>
#include <sstream>
#include <thread>

#include "proto/base/error.h"

namespace npud::npuctl {
namespace {

// kEnter switches to the alternate screen, without a cursor or wrapping. kLeave switches back.
constexpr std::string_view kEnter = "\033[?1049h\033[?25l\033[?7l";
constexpr std::string_view kLeave = "\033[?7h\033[?25h\033[?1049l";

termios settings_before;

// Restores the terminal. It is safe to call in a signal handler.
void GiveBackTerminal() {
  tcsetattr(STDIN_FILENO, TCSANOW, &settings_before);
  std::ignore = write(STDOUT_FILENO, kLeave.data(), kLeave.size());
}

extern "C" void EndOnSignal(int number) {
  GiveBackTerminal();
  _exit(128 + number);
}

}  // namespace

Screen::Screen(bool wants_terminal)
    : on_terminal_(wants_terminal && isatty(STDOUT_FILENO) == 1 &&
                   tcgetattr(STDIN_FILENO, &settings_before) == 0) {
  if (!on_terminal_) return;
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) std::signal(number, EndOnSignal);
  termios settings = settings_before;
  settings.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  settings.c_cc[VSUSP] = _POSIX_VDISABLE;
  tcsetattr(STDIN_FILENO, TCSANOW, &settings);
  std::print("{}", kEnter);
  std::fflush(stdout);
}

Screen::~Screen() {
  if (on_terminal_) GiveBackTerminal();
}

void Screen::Show(const std::string& text) const {
  if (on_terminal_) {
    winsize size{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    std::istringstream lines(text);
    std::string frame;
    unsigned row = 0;
    for (std::string line; (size.ws_row == 0 || row < size.ws_row) && std::getline(lines, line);)
      frame += std::format("\033[{}H\033[K{}", ++row, line);
    if (row != size.ws_row) frame += std::format("\033[{}H\033[J", row + 1);
    std::print("{}", frame);
  } else {
    std::println("{}", text);
  }
  if (std::fflush(stdout) != 0) throw SystemError("write to standard output");
}

bool Screen::WaitUntil(Time end) const {
  for (Time now = Clock::now(); on_terminal_ && now < end; now = Clock::now()) {
    pollfd keys{STDIN_FILENO, POLLIN, 0};
    if (poll(&keys, 1,
             static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(end - now).count())) !=
        1)
      continue;
    char key = 0;
    if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q') return false;
  }
  std::this_thread::sleep_until(end);
  return true;
}

}  // namespace npud::npuctl
