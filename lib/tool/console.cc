#include "lib/tool/console.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "lib/support/strings.h"
#include "lib/support/system.h"

namespace graft::tool {

std::string Printable(std::string_view text, bool keep_lines) {
  std::string line;
  for (const char c : text) {
    const bool is_kept = !absl::ascii_iscntrl(c) || c == '\t' || (keep_lines && c == '\n');
    line += is_kept ? std::string(1, c) : absl::StrFormat("\\%03o", c);
  }
  return line;
}

Console::Console() {
  if (!StandardErrorIsTerminal()) return;
  const DeferredTermination by_the_main_thread;
  ticker_ = std::jthread([this](const std::stop_token& stop) { ShowProgress(stop); });
}

Console::~Console() {
  ticker_ = {};
  ClearProgress();
}

void Console::Progress(std::string activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = std::move(activity);
}

void Console::Print(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  ClearProgress();
  absl::FPrintF(stderr, "%s", ToAbsl(text));
}

void Console::Warn(const std::string& message) {
  if (std::ranges::count(warnings_, message) > 0) return;
  warnings_.push_back(message);
  Print(Cat("warning: ", Printable(message), "\n"));
}

void Console::ShowProgress(const std::stop_token& stop) {
  std::condition_variable_any sleeper;
  std::unique_lock lock(mutex_);
  const auto is_over = [&] { return stop.stop_requested(); };
  for (int seconds = 1; !sleeper.wait_for(lock, stop, std::chrono::seconds(1), is_over);
       ++seconds) {
    absl::FPrintF(stderr, "\r\033[K%s (%d s)", activity_, seconds);
    progress_is_shown_ = true;
  }
}

void Console::ClearProgress() {
  if (std::exchange(progress_is_shown_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace graft::tool
