// Standard error: messages, and a line of progress for a terminal that has waited a second.

#ifndef GRAFT_LIB_TOOL_CONSOLE_H_
#define GRAFT_LIB_TOOL_CONSOLE_H_

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace graft::tool {

// `text` without the control characters by which a model's names could drive a terminal.
std::string Printable(std::string_view text, bool keep_lines = false);

class Console {
 public:
  Console();
  ~Console();

  // What the tool is doing now.
  void Progress(std::string activity);
  // Whole lines.
  void Print(std::string_view text);
  // One that was given before is dropped.
  void Warn(const std::string& message);
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void ShowProgress(const std::stop_token& stop);
  void ClearProgress();

  std::vector<std::string> warnings_;
  std::mutex mutex_;
  std::string activity_;
  bool progress_is_shown_ = false;
  std::jthread ticker_;
};

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_CONSOLE_H_
