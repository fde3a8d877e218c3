// What the tests of the Relay dialect share.

#ifndef GRAFT_TEST_RELAY_SUPPORT_H_
#define GRAFT_TEST_RELAY_SUPPORT_H_

#include <string>
#include <string_view>

#include "graft/relay/relay.h"
#include "test/support/status.h"

namespace graft::test {

inline const Registry& RelayOps() {
  static const Registry kRegistry = [] {
    Registry registry;
    EXPECT_TRUE(IsOk(relay::RegisterOps(registry)));
    return registry;
  }();
  return kRegistry;
}

inline Module ReadRelay(std::string_view text) { return Must(relay::Read(RelayOps(), text)); }

// Without the header and the metadata section.
inline std::string Code(const Module& module, const relay::WriteOptions& options = {}) {
  std::string text = Must(relay::Write(module, options));
  text = text.substr(0, text.find("\n#[metadata]"));
  return text.substr(text.find('\n'));
}

}  // namespace graft::test

#endif  // GRAFT_TEST_RELAY_SUPPORT_H_
