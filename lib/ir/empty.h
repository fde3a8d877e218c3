#ifndef GRAFT_LIB_IR_EMPTY_H_
#define GRAFT_LIB_IR_EMPTY_H_

namespace graft::internal {

// What an accessor returns a reference to when there is nothing to return.
template <typename T>
[[gnu::noinline]] const T& Empty() {
  static const T kEmpty = {};
  return kEmpty;
}

}  // namespace graft::internal

#endif  // GRAFT_LIB_IR_EMPTY_H_
