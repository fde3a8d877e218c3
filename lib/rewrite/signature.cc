#include "lib/rewrite/signature.h"

#include <algorithm>
#include <optional>

#include "lib/support/strings.h"

namespace graft::internal {
namespace {

// Cuts what precedes the first `separator` off `text`.
std::string_view TakeUntil(char separator, std::string_view& text) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

size_t CountScales(const Type& type) {
  return type.is_quantized() ? std::min<size_t>(type.quantization()->scales.size(), 2) : 0;
}

std::string SpellKind(const Type* type) {
  constexpr std::array kPrefixes = {"", "q", "c"};
  return type == nullptr ? "_" : Cat(kPrefixes[CountScales(*type)], DTypeName(type->dtype()));
}

}  // namespace

bool Signature::Entry::Add(std::string_view kind) {
  if (kind == "_" || kind == "*") {
    may_be_absent = true;
    if (kind == "*") dtypes.fill(~0U);
    return true;
  }
  const std::optional<DType> plain = kind.starts_with('q') ? std::nullopt : ParseDType(kind);
  const bool is_quantized = !plain && (kind.starts_with('q') || kind.starts_with('c'));
  const std::optional<DType> dtype = is_quantized ? ParseDType(kind.substr(1)) : plain;
  if (!dtype) return false;
  const uint32_t bit = 1U << static_cast<unsigned>(*dtype);
  if (plain) dtypes[0] |= bit;
  dtypes[1] |= bit;
  if (plain || kind.starts_with('c')) dtypes[2] |= bit;
  return true;
}

absl::StatusOr<Signature> Signature::Parse(std::string_view text) {
  Signature signature;
  Entries* side = &signature.operands_;
  Entry variable;
  for (std::string_view rest = text.empty() ? "* -> *" : text; !rest.empty();) {
    std::string_view word = TakeUntil(' ', rest);
    if (word == "->") side = &signature.results_;
    if (word == "->" || word.empty()) continue;
    Entry& entry = side->emplace_back();
    const bool defines = word.starts_with("T=") || word.starts_with("Q=");
    const auto bond = word[0] == 'T' ? Bond::kElementType : Bond::kQuantization;
    if (defines) word.remove_prefix(2);
    while (!word.empty()) {
      const std::string_view kind = TakeUntil('|', word);
      if ((kind == "T" || kind == "Q") && variable.bond != Bond::kFree) {
        entry = {variable.dtypes, entry.may_be_absent, bond};
      } else if (!entry.Add(kind)) {
        return Invalid("in the types \"", text, "\", \"", kind, "\" is no kind of element");
      }
    }
    if (defines) entry.bond = bond, variable = entry;
  }
  if (signature.operands_.empty() || signature.results_.empty()) {
    return Invalid("the types \"", text, "\" are not of the form \"OPERANDS -> RESULTS\"");
  }
  return signature;
}

std::string Signature::Of(const OpCall& call) {
  constexpr size_t kMostSpelled = 6;
  std::string text;
  for (size_t i = 0; i < std::min(call.operands.size(), kMostSpelled); ++i) {
    Append(text, SpellKind(call.operands[i].type), " ");
  }
  Append(text, call.operands.size() > kMostSpelled ? "... ->" : "->");
  for (size_t i = 0; i < std::min(call.results.size(), kMostSpelled); ++i) {
    Append(text, " ", SpellKind(&call.results[i]));
  }
  return text;
}

Signature::Fit Signature::Match(const OpCall& call) const {
  const Type* bound = nullptr;
  Fit fit = Fit::kFits;
  const auto admits = [&](std::span<const Entry> entries, size_t i, const Type* type) {
    const Entry& entry = entries[std::min(i, entries.size() - 1)];
    if (type == nullptr) return entry.may_be_absent;
    if (((entry.dtypes[CountScales(*type)] >> static_cast<unsigned>(type->dtype())) & 1U) == 0) {
      return false;
    }
    if (entry.bond == Bond::kFree) return true;
    if (bound == nullptr) bound = type;
    if (entry.bond == Bond::kQuantization && bound->quantization() != type->quantization() &&
        !SameElements(*bound, *type)) {
      fit = Fit::kOtherQuantization;
    }
    return bound->dtype() == type->dtype();
  };
  const size_t given = call.operands.size();
  for (size_t i = 0, count = std::max(given, operands_.size()); i < count; ++i) {
    if (!admits(operands_, i, i < given ? call.operands[i].type : nullptr)) return Fit::kOtherTypes;
  }
  for (size_t i = 0; i < call.results.size(); ++i) {
    if (!admits(results_, i, &call.results[i])) return Fit::kOtherTypes;
  }
  return fit;
}

}  // namespace graft::internal
