#include "graft/ir/text.h"

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "graft/ir/analysis.h"
#include "graft/relay/relay.h"
#include "gtest/gtest.h"
#include "test/relay/support.h"

namespace graft::relay {
namespace {

using test::Code;
using test::FailsWith;
using test::Must;
using test::ReadRelay;
using test::RelayOps;

using Pairs = std::vector<std::pair<std::string, std::string>>;

std::string Slurp(const std::filesystem::path& path) {
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// Each case of the file: Relay text, and how it prints.
Pairs Constructs() {
  const std::string file = Slurp("test/relay/constructs.txt");
  Pairs cases;
  for (size_t at = file.find("\n==="); at != std::string::npos;) {
    const size_t start = file.find('\n', at + 1);
    const size_t middle = file.find("\n---", start);
    at = file.find("\n===", middle);
    cases.emplace_back(file.substr(start, middle - start),
                       file.substr(middle + 4, at - middle - 4));
  }
  return cases;
}

// Names are left out, since the printer changes those that TVM would not read.
std::string Structure(const Module& module) {
  Module copy = module.Clone();
  for (int i = 0; i < copy.num_graphs(); ++i) copy.graph(i).set_name("");
  return ToText(copy, {.names = false});
}

void ExpectRoundTrip(const Module& module) {
  for (const bool types : {false, true}) {
    const std::string text = Must(Write(module, {.types = types}));
    const Module again = ReadRelay(text);
    EXPECT_EQ(Structure(again), Structure(module));
    EXPECT_EQ(Must(Write(again, {.types = types})), text);
  }
}

TEST(RelayText, ReadsAndPrintsEachConstruct) {
  const Pairs cases = Constructs();
  ASSERT_GT(cases.size(), 15);
  for (const auto& [text, printed] : cases) {
    SCOPED_TRACE(text);
    EXPECT_TRUE(IsModel(text));
    const Module module = ReadRelay(text);
    EXPECT_EQ(Code(module), printed);
    ExpectRoundTrip(module);
  }
}

TEST(RelayText, ReadsSavedAndPastedVariantsAlike) {
  for (const auto& [text, printed] : Constructs()) {
    for (const std::string& variant :
         {absl::StrReplaceAll(text, {{"\n", "\r\n"}}), absl::StrReplaceAll(text, {{"\n", "\r"}}),
          "\xEF\xBB\xBF" + text, absl::StrReplaceAll(text, {{", ", ",\n    "}, {" */", "\n*/"}}),
          absl::StrReplaceAll(text, {{"  ", "\xC2\xA0\xC2\xA0"}})}) {
      EXPECT_EQ(Code(ReadRelay(variant)), printed) << variant;
    }
  }
}

TEST(RelayText, ErrorsNameTheCauseAndThePlace) {
  const Pairs cases = {
      {"add(%x, %y)", "line 2, column 9: %y is not defined, at `%y)`"},
      {"%0 = exp(%x); %0 = exp(%x); %0", "%0 is defined twice"},
      {"@f(%x)", "@f is not defined"},
      {"add(%x)", "add: it cannot take 1 operands"},
      {"add(%x, 1)", "the operands mix float32 and int32"},
      {"reshape(%x, newshape=[3])", "[4] cannot be reshaped to [3]"},
      {"reshape(%x)", "the attribute newshape is missing"},
      {"tile(%x, reps=[9999999999999])", "more elements than the limit"},
      {"split(%x, indices_or_sections=3)", "cannot be cut into 3 equal parts"},
      {"concatenate(%x)", "a tensor for a tuple"},
      {"%x.0", "this is not a tuple"},
      {"(%x, %x).2", "a tuple of 2 has no field 2"},
      {"exp(%x, ...)", "part of the text was left out"},
      {"sum(%x, axis=[0], axis=[0])", "given twice"},
      {"cast(%x, dtype=\"int8)", "does not end on its line"},
      {"add(%x, 99999999999999999999)", "a number that fits in 64 bits"},
      {"if (%x) { %x } else { %x }", "not a scalar of type bool"},
      {"if (True) { %x } else { 1 }", "the branches give different types"},
      {"%0 = fn (%p: int8) { %p }; %0(%x)", "%p is i8[], but is given f32[4]"},
      {"%0 = fn (%p) { %p }; (%0, %0(%x))", "functions as values are not supported"},
      {"%0 = fn (%p) { %1 = exp(%p); %1 }; %1", "%p is used outside its function"},
      {"let %f = fn (%p) { %f(%p) }; %f(%x)", "must state its result type"},
      {"match (%x) { _ => { %x }, }", "match is not supported"},
      {"ref(%x)", "references are not supported"},
      {"Cons(%x, Nil)", "constructors of data types are not supported"},
      {"free_var %v: float32x4; %v", "the type float32x4 is not supported"},
      {std::string(500, '('), "nest beyond the limit"},
      {"%x }\n#[metadata]\n{\"root\": 1, \"nodes\": [", "metadata section is cut off or damaged"},
  };
  for (const auto& [body, message] : cases) {
    const std::string text = "def @main(%x: Tensor[(4), float32]) {\n" + body + "\n}";
    EXPECT_TRUE(FailsWith(Read(RelayOps(), text), message)) << body;
  }
  EXPECT_TRUE(FailsWith(Read(RelayOps(), "fn (%x) {\n  %0 = exp(%x);\n"),
                        "cut off where an expression should follow, after `  %0 = exp(%x);`"));
  EXPECT_TRUE(FailsWith(Read(RelayOps(), std::string("\xFF\xFE"
                                                     "d\0",
                                                     4)),
                        "UTF-16"));
}

TEST(RelayText, WarnsOfFunctionsThatItLeavesOut) {
  std::vector<std::string> warnings;
  const ReadOptions options = {.warn = [&](const std::string& text) { warnings.push_back(text); }};
  const std::string unreadable = "def @f(%r) { ref_read(%r) }\n";
  EXPECT_EQ(Must(Read(RelayOps(), unreadable + "def @main() { 1 }", options)).num_graphs(), 1);
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_NE(warnings[0].find("@f: line 1, column 14: references"), std::string::npos);
  EXPECT_TRUE(FailsWith(Read(RelayOps(), unreadable + "def @main() { @f(1) }"), "references"));
}

TEST(RelayText, DepthCostsNoStackAndGrowthIsBounded) {
  std::string chain = "free_var %x: float32; %x";
  for (int i = 0; i < 100'000; ++i) chain += "+%x";
  EXPECT_EQ(CountOperators(ReadRelay(Must(Write(ReadRelay(chain))))), 100'000);

  std::string doubling = "%0 = (1, 1);";
  for (int i = 1; i < 60; ++i)
    absl::StrAppend(&doubling, "%", i, " = (%", i - 1, ", %", i - 1, ");");
  EXPECT_TRUE(FailsWith(Read(RelayOps(), doubling + "%59"), "grows beyond the limit"));
}

TEST(RelayText, PrintsEveryScalarExactly) {
  std::mt19937_64 random(1);
  std::vector<Tensor> scalars = {Tensor::Scalar(7.038531e-26F), Tensor::Scalar(-0.0F)};
  const auto add = [&]<typename T>(T) {
    using Limits = std::numeric_limits<T>;
    for (const T number : {Limits::lowest(), Limits::max(), Limits::denorm_min(),
                           Limits::infinity(), Limits::quiet_NaN()}) {
      scalars.push_back(Tensor::Scalar(number));
    }
    for (int i = 0; i < 200; ++i) {
      const uint64_t bits = random();
      scalars.push_back(
          Tensor::Copy(Type(kDTypeOf<T>, {}), std::as_bytes(std::span(&bits, 1)).first(sizeof(T))));
    }
  };
  add(float{}), add(double{}), add(int32_t{}), add(int64_t{}), add(uint8_t{});
  Module module(RelayOps(), "relay");
  Graph& graph = module.AddGraph();
  for (const Tensor& scalar : scalars) graph.AddOutput(graph.AddConstant(scalar));
  const Module again = ReadRelay(Must(Write(module)));
  for (int i = 0; i < graph.num_outputs(); ++i) {
    EXPECT_TRUE(*again.graph(0).output(i).value.constant() == scalars[i])
        << ToString(Attr(scalars[i]));
  }
}

TEST(RelayText, DamagedTextIsRefusedOrPrintsBack) {
  std::mt19937 random(7);
  int accepted = 0;
  for (const auto& [text, printed] : Constructs()) {
    for (int i = 0; i < 300; ++i) {
      std::string damaged = text;
      const std::string piece = text.substr(random() % text.size(), random() % 6);
      damaged.replace(random() % text.size(), i % 10 == 0 ? text.size() : random() % 4, piece);
      EXPECT_LE(StripComments(damaged).size(), damaged.size());
      const absl::StatusOr<Module> module = Read(RelayOps(), damaged);
      if (!module.ok()) continue;
      ++accepted;
      const absl::StatusOr<std::string> written = Write(*module);
      ASSERT_TRUE(test::IsOk(written)) << damaged;
      EXPECT_TRUE(test::IsOk(Read(RelayOps(), *written))) << damaged << "\n" << *written;
    }
  }
  EXPECT_GT(accepted, 100);
}

TEST(StripComments, RemovesCommentsAndNothingElse) {
  const Pairs cases = {
      {"  %0 = f(%x /* ty=int8 */, 1f /* a */) /* b */ /* c */;\r\n", "  %0 = f(%x, 1f);\r\n"},
      {"f() /* outer /* inner */ still */;", "f();"},
      {"f() /* span=a/*b:0:0 */;\ng() /* c */;", "f();\ng();"},
      {"%x// note\n  /* first */ %y; // it's \"open\n", "%x\n  %y;\n"},
      {"let/**/%x = a/* */b", "let %x = a b"},
      {"f(s=\"/* no */ \\\" // no\", t='//') /* \" */", "f(s=\"/* no */ \\\" // no\", t='//')"},
      {"f(%net//conv/w) /* x */", "f(%net//conv/w)"},
      {"f(%x) /* cut off", "f(%x)"},
      {"f(s=\"cut\ng() /* c */", "f(s=\"cut\ng()"},
      {"f() /* c */\n#[metadata]\n{\"a\": [P6//x /* y */]}",
       "f()\n#[metadata]\n{\"a\": [P6//x /* y */]}"},
      {"\xEF\xBB\xBF\xFF  \t\n", "\xEF\xBB\xBF\xFF  \t\n"},
      {"", ""},
  };
  for (const auto& [text, stripped] : cases) EXPECT_EQ(StripComments(text), stripped);
}

// The type in each `ty=` comment after a call.
std::vector<std::string> TypesOfCalls(const std::string& text) {
  std::vector<std::string> types;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const size_t start = line.rfind(") /* ty=");
    const size_t name = line.find_first_not_of(" %0123456789=");
    if (start == std::string::npos || line[name] == '(' || line.starts_with("def")) continue;
    types.push_back(
        line.substr(start, std::min(line.find(" span=", start), line.find(" */", start)) - start));
  }
  return types;
}

TEST(RelayCorpus, RoundTripsAndInfersTheTypesThatTvmWrote) {
  const std::filesystem::path folder = "../shared/models/relay";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "the real models are not at hand";
  size_t compared = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".relay") continue;
    SCOPED_TRACE(entry.path());
    const std::string text = Slurp(entry.path());
    const absl::StatusOr<Module> module = Read(RelayOps(), text);
    if (!module.ok()) {
      EXPECT_TRUE(FailsWith(module, "cut off"));
      continue;
    }
    ExpectRoundTrip(*module);
    const std::vector<std::string> stated = TypesOfCalls(text);
    if (stated.empty()) continue;
    // Without its data, a constant needs its comment.
    const bool is_complete =
        text.find("meta[") == text.npos || text.find("#[metadata]") != text.npos;
    const Module inferred = ReadRelay(is_complete ? StripComments(text) : text);
    EXPECT_EQ(TypesOfCalls(Code(inferred, {.types = true})), stated);
    compared += stated.size();
  }
  EXPECT_GT(compared, 1000);
}

}  // namespace
}  // namespace graft::relay
