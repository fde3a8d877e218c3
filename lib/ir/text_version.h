#ifndef GRAFT_LIB_IR_TEXT_VERSION_H_
#define GRAFT_LIB_IR_TEXT_VERSION_H_

namespace graft::internal {

// The version of the text form that is written. Every earlier one must stay readable.
inline constexpr int kTextVersion = 1;

}  // namespace graft::internal

#endif  // GRAFT_LIB_IR_TEXT_VERSION_H_
