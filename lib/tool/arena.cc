#include "lib/tool/arena.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "lib/support/strings.h"

namespace graft::tool {
namespace {

using memory::Arena;
using memory::Buffer;

constexpr size_t kMostNamed = 6;
constexpr size_t kLongestName = 60;

struct Peak {
  int64_t step = 0;
  std::vector<const Buffer*> buffers;  // The largest few.
};

// Among the steps that reach the top of the arena, the one with the most bytes alive.
Peak PeakOf(const Arena& arena) {
  std::vector<const Buffer*> highest;
  highest.reserve(arena.buffers.size());
  for (const Buffer& buffer : arena.buffers) highest.push_back(&buffer);
  std::ranges::stable_sort(highest, std::greater(),
                           [](const Buffer* x) { return x->offset + x->bytes; });
  std::vector<const Buffer*> by_offset = highest;
  std::ranges::stable_sort(by_offset, {}, &Buffer::offset);
  highest.resize(std::min<size_t>(highest.size(), 64));
  Peak peak;
  int64_t most = -1;
  for (const Buffer* candidate : highest) {
    for (const int64_t step : {candidate->first, candidate->last}) {
      Peak here = {step};
      int64_t covered = 0, top = 0;
      for (const Buffer* x : by_offset) {
        if (step < x->first || step > x->last || x->offset + x->bytes <= top) continue;
        covered += x->offset + x->bytes - std::max(top, x->offset);
        top = x->offset + x->bytes;
        here.buffers.push_back(x);
      }
      if (covered > most) most = covered, peak = std::move(here);
    }
  }
  std::ranges::stable_sort(peak.buffers, std::greater(), &Buffer::bytes);
  peak.buffers.resize(std::min(peak.buffers.size(), kMostNamed));
  return peak;
}

// In ASCII, whatever the name is.
std::string Caption(const Buffer& buffer) {
  if (!buffer.value) return Cat(buffer.bytes, " bytes: scratch memory");
  std::string name(buffer.value.name());
  if (name.size() > kLongestName) name = "..." + name.substr(name.size() - kLongestName);
  return Cat(buffer.bytes, " bytes: ", absl::CEscape(name), name.empty() ? "" : ", ",
             DTypeName(buffer.value.dtype()), ToString(buffer.value.shape()), " from ",
             absl::CEscape(buffer.value.node().op().name));
}

std::string Markup(const std::string& text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

}  // namespace

absl::StatusOr<Arena> ArenaOf(const Module& module) {
  return module.num_graphs() == 0 ? Arena() : memory::RuntimeOf(module.graph(0)).measure(module);
}

bool HasMemoryPlan(const Module& module) {
  if (module.num_graphs() == 0) return false;
  const auto& has_plan = memory::RuntimeOf(module.graph(0)).has_plan;
  return has_plan && has_plan(module);
}

std::string WhyNotSmaller(const Arena& arena, int64_t limit) {
  std::string text =
      Cat("the model does not fit into ", limit, " bytes; the least arena found is ", arena.total(),
          " bytes, of which about ", arena.tail, " are persistent. At its peak are:");
  for (const Buffer* buffer : PeakOf(arena).buffers) Append(text, "\n  ", Caption(*buffer));
  return text;
}

std::string ToSvg(const Arena& arena) {
  constexpr double kLeft = 80, kTop = 36, kWidth = 800, kHeight = 300, kLine = 18;
  const Peak peak = PeakOf(arena);
  int64_t steps = 1;
  for (const Buffer& buffer : arena.buffers) steps = std::max(steps, buffer.last + 1);
  const auto x = [&](double step) {
    return kLeft + (kWidth * std::max(step, 0.0) / static_cast<double>(steps));
  };
  const auto y = [&](int64_t bytes) {
    return kTop + kHeight -
           (kHeight * static_cast<double>(bytes) /
            static_cast<double>(std::max<int64_t>(arena.head, 1)));
  };
  const auto label = [](double left, double top, const char* anchor, const std::string& text) {
    return absl::StrFormat("<text x='%.1f' y='%.1f' text-anchor='%s'>%s</text>\n", left, top,
                           anchor, Markup(text));
  };
  std::string svg = absl::StrFormat(
      "<svg xmlns='http://www.w3.org/2000/svg' width='900' height='%.0f' font-family='sans-serif' "
      "font-size='12'>\n"
      "<rect width='100%%' height='100%%' fill='white'/>\n",
      kTop + kHeight + (kLine * static_cast<double>(peak.buffers.size() + 3)));
  for (const Buffer& buffer : arena.buffers) {
    const double left = x(buffer.first), top = y(buffer.offset + buffer.bytes);
    absl::StrAppendFormat(
        &svg,
        "<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f' fill='%s' fill-opacity='0.7' "
        "stroke='#246' stroke-width='0.3'><title>%s</title></rect>\n",
        left, top, x(buffer.last + 1) - left, y(buffer.offset) - top,
        std::ranges::count(peak.buffers, &buffer) > 0 ? "#f0a030" : "#7fb8e0",
        Markup(Caption(buffer)));
  }
  const double middle = x(static_cast<double>(peak.step) + 0.5), bottom = kTop + kHeight;
  absl::StrAppendFormat(&svg,
                        "<path d='M%.1f %.0fV%.0fH%.0f' fill='none' stroke='black'/>\n"
                        "<path d='M%.1f %.0fV%.0f' stroke='#c30' stroke-dasharray='4'/>\n",
                        kLeft, kTop, bottom, kLeft + kWidth, middle, kTop - 6, bottom);
  Append(
      svg,
      label(
          kLeft, kLine, "start",
          Cat("The arena's head is ", arena.head, " bytes. Its peak is at step ", peak.step, ".")),
      label(kLeft - 6, kTop + 4, "end", Cat(arena.head)), label(kLeft - 6, bottom, "end", "0"),
      label(kLeft + kWidth, bottom + kLine, "end", Cat("operators in order, to step ", steps - 1)));
  for (size_t i = 0; i < peak.buffers.size(); ++i)
    svg += label(kLeft, bottom + (kLine * static_cast<double>(i + 2)), "start",
                 Caption(*peak.buffers[i]));
  return svg + "</svg>\n";
}

}  // namespace graft::tool
