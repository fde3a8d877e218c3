// GoogleTest helpers for `absl::Status` and `absl::StatusOr`.

#ifndef GRAFT_TEST_SUPPORT_STATUS_H_
#define GRAFT_TEST_SUPPORT_STATUS_H_

#include <cstdlib>
#include <iostream>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gtest/gtest.h"

namespace graft::test {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// EXPECT_TRUE(IsOk(result)) prints the error if there is one.
template <typename T>
testing::AssertionResult IsOk(const T& result) {
  if (StatusOf(result).ok()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << StatusOf(result).ToString();
}

// EXPECT_TRUE(FailsWith(result, "part of the message"))
template <typename T>
testing::AssertionResult FailsWith(const T& result, const std::string& part) {
  const std::string message(StatusOf(result).message());
  if (!result.ok() && message.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the status is " << StatusOf(result).ToString();
}

// The value, without which the test cannot go on.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) {
    std::cerr << "unexpected error: " << result.status() << "\n";
    std::abort();
  }
  return *std::move(result);
}

}  // namespace graft::test

#endif  // GRAFT_TEST_SUPPORT_STATUS_H_
