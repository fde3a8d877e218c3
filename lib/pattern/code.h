// The instructions that a search runs for one pattern.
//
// Values live in numbered slots, and an operator's instruction unloads its operands into fresh
// ones. Most steps are reached in just one way. They are "settled": their value is where their
// parent left it, so binding them takes no instruction, and they count as bound whenever that
// parent is. The others, in alternatives and lists, "float": each has a slot of its own, below
// zero, and is bound through the trail. A floating step with several places is a subroutine, so
// code grows with the number of handles and not with the number of ways through them.

#ifndef GRAFT_LIB_PATTERN_CODE_H_
#define GRAFT_LIB_PATTERN_CODE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "lib/ir/op_table.h"
#include "lib/pattern/term.h"

namespace graft::internal {

struct Program;

using StepId = uint32_t;
inline constexpr StepId kNoStep = std::numeric_limits<StepId>::max();

using Slot = int32_t;
inline constexpr Slot kRootSlot = 0;
inline constexpr Slot kNeverBound = -1;

// What an operator pattern does with an operator.
enum class Admission : uint8_t { kRefused, kInOrder, kEitherOrder };

// A set of operators that may hold more than were added, as ids share bits.
class OpFilter {
 public:
  void Add(OpId op) { words_[(op / 64) % kWords] |= uint64_t{1} << (op % 64U); }
  void Add(const OpFilter& other) {
    for (size_t i = 0; i < kWords; ++i) words_[i] |= other.words_[i];
  }
  void AddAll() { words_.fill(~uint64_t{0}); }
  [[gnu::always_inline]] bool MayHold(OpId op) const {
    return ((words_[(op / 64) % kWords] >> (op % 64U)) & 1U) != 0;
  }

 private:
  static constexpr size_t kWords = 8;
  std::array<uint64_t, kWords> words_ = {};
};

struct Instruction {
  // Each works on the value in slot `in`. One that fails resumes the latest choice.
  enum class Kind : uint8_t {
    // Is `op`, or what else its step admits. Unloads `count` operands from slot `out` on, the rest
    // must be absent, and offers the kSwap that may follow. A leaf is this without operands.
    kOp,
    kListOp,       // The same, unloading the operands before and after its list.
    kAnyOperands,  // Is admitted.
    kSwap,         // Exchanges slot `out` with the next.
    kPresent,
    kAbsent,
    kSame,    // As the value in `out`.
    kTest,    // Passes the test of its step.
    kResult,  // Is result `count`. Its node goes to `out`.
    kBody,
    kOtherRoot,
    kBind,  // Binds `out`, or else must equal it and jumps. With `count`, that slot gets the
            // target.
    kCall,  // The same for a subroutine: jumps if it binds, and `count` gets the way back.
    kReturn,
    kJump,
    kJumpIfAbsent,
    kAlternative,  // Offers the jump, or takes it. `count` is the first of its two filters.
    kEachUser,     // Puts each in `out` in turn.
    kEachResult,
    kRegion,       // Puts the parent in `out`, and where the trail lists its nodes in the next.
    kStartList,    // Sets the cursor in `out` to `count`.
    kNextOperand,  // Binds its element, or jumps. `count` slots from the cursor on are saved.
    kNextInRegion,
    kCut,  // Forgets the choices that were made since slot `in` counted them.
    kDone,
  };

  Kind kind = Kind::kDone;
  OpId op = kNoOp;
  Slot in = 0;
  Slot out = 0;
  uint32_t count = 0;
  // For an operator, how many of the first operands must be present. For a list, how many follow.
  uint32_t least = 0;
  int32_t jump = 0;  // Counted from this instruction.
  StepId step = 0;
  Admission admission = Admission::kRefused;  // Of `op`.
  bool admits_others = false;
  bool is_private = false;
};

// Where the value of a step is. It is bound if slot `guard` is.
struct Home {
  Slot slot = kNeverBound;
  Slot guard = kNeverBound;
  StepId step = kNoStep;
};

// Finds the home of a handle. It is on the path of every `match[handle]`.
class HandleTable {
 public:
  void Reserve(size_t count);
  void Add(const Term* handle, Home home) {
    entries_[&EntryOf(handle) - entries_.data()] = {handle, home};
  }
  // Has no step if the handle is not there.
  const Home& Find(const Term* handle) const { return EntryOf(handle).home; }

 private:
  struct Entry {
    const Term* handle = nullptr;
    Home home;
  };

  const Entry& EntryOf(const Term* handle) const {
    const uint64_t hash = reinterpret_cast<uintptr_t>(handle) * uint64_t{0x9E3779B97F4A7C15};
    const Entry* at = &entries_[hash >> shift_];
    while (at->handle != handle && at->handle != nullptr) [[unlikely]]
      ++at;
    return *at;
  }

  // Beyond those that a hash can name, there are enough for a search never to wrap around.
  std::vector<Entry> entries_;
  unsigned shift_ = 0;
};

struct Code {
  std::vector<Instruction> instructions;
  // Slots lie within this distance of zero.
  Slot reach = 0;
  bool explains = false;
  // The settled steps: first the private ones, then the others that cover a node, then the rest.
  std::vector<Home> settled;
  uint32_t num_private = 0;
  uint32_t num_covering = 0;
  std::vector<Home> homes;  // By step.
  std::vector<OpFilter> filters;
  HandleTable handles;
};

// Code that `explains` binds every step through the trail, and never looks ahead.
Code Lower(const Program& program, bool explains);

}  // namespace graft::internal

#endif  // GRAFT_LIB_PATTERN_CODE_H_
