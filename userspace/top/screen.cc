#include "top/screen.h"

#include <sys/wait.h>
#include <termios.h>

#include <csignal>

#include "base/files.h"
#include "base/status.h"

// Its macros have such names as erase and move.
#define NCURSES_NOMACROS
#include <curses.h>

namespace tracer {

absl::StatusOr<std::unique_ptr<TerminalGuard>> TerminalGuard::Start() {
  termios settings{};
  if (tcgetattr(STDIN_FILENO, &settings) != 0)
    return ErrnoError("cannot read the terminal's settings");
  ASSIGN_OR_RETURN(Pipe line, MakePipe());
  const pid_t pid = fork();
  if (pid < 0) return ErrnoError("cannot start a process");
  if (pid > 0) return std::make_unique<TerminalGuard>(pid, std::move(line.write_end));
  // Outside our session, it is spared signals to our group, and may set the terminal at any time.
  setsid();
  line.write_end.Close();
  const std::string sequence = ReadToEnd(line.read_end.get()).value_or("");
  tcsetattr(STDIN_FILENO, TCSANOW, &settings);
  _exit(WriteAll(STDOUT_FILENO, sequence).ok() ? 0 : 1);
}

TerminalGuard::~TerminalGuard() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void TerminalGuard::Entrust(absl::string_view sequence) const {
  WriteAll(line_.get(), sequence).IgnoreError();
}

absl::StatusOr<std::unique_ptr<Screen>> Screen::Open(const TerminalGuard& guard) {
  constexpr int kEscapeDelayMs = 25;
  if (newterm(nullptr, stdout, stdin) == nullptr) {
    return absl::FailedPreconditionError(
        "this terminal's type is not known; set TERM=xterm, or use --format text");
  }
  for (const char* capability : {"sgr0", "cnorm", "rmkx", "rmcup"})
    guard.Entrust(absl::NullSafeStringView(tigetstr(capability)));
  // No Ctrl-Z either: a stopped tracer leaves its probes to cost what they will.
  raw();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(kEscapeDelayMs);
  return std::make_unique<Screen>();
}

Screen::~Screen() { endwin(); }

std::optional<int> Screen::NextKey() {
  const int key = wgetch(stdscr);
  if (key == ERR) return std::nullopt;
  for (const auto& [theirs, ours] : {std::pair<int, int>{KEY_UP, kKeyUp},
                                     {KEY_DOWN, kKeyDown},
                                     {KEY_PPAGE, kKeyPageUp},
                                     {KEY_NPAGE, kKeyPageDown},
                                     {KEY_HOME, kKeyHome},
                                     {KEY_END, kKeyEnd},
                                     {KEY_BACKSPACE, kKeyBackspace},
                                     {'\x7f', kKeyBackspace},
                                     {KEY_LEFT, kKeyBack},
                                     {KEY_RIGHT, '\n'},
                                     {KEY_ENTER, '\n'}}) {
    if (key == theirs) return ours;
  }
  return key;
}

void Screen::Draw(LiveView& view) {
  werase(stdscr);
  int row = 0;
  for (const auto& [text, look] : view.Lines(COLS, LINES)) {
    wmove(stdscr, row, 0);
    waddstr(stdscr, text.c_str());
    wmove(stdscr, row++, 0);
    if (look != ScreenLine::Look::kPlain)
      wchgat(stdscr, -1, look == ScreenLine::Look::kBold ? A_BOLD : A_REVERSE, 0, nullptr);
  }
  wrefresh(stdscr);
}

}  // namespace tracer
