// Operator versions. A runtime refuses a version that its kernel does not know, which is how a
// file says that it needs a later feature, such as another element type.

#ifndef GRAFT_LIB_TFLITE_VERSIONS_H_
#define GRAFT_LIB_TFLITE_VERSIONS_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "graft/ir/attr.h"
#include "lib/tflite/prepare.h"

namespace graft::tflite {

// What a module must remember of the versions that its file stated: [operator, version], and then
// the version that the operator's uses call for, where that is higher.
std::vector<Attr> RecordVersions(const std::map<std::string, int>& stated,
                                 std::span<const PreparedGraph> graphs);

// The version to write for each operator in the graphs. It is the recorded one, unless a use calls
// for more than any use in the file did.
std::map<std::string, int> ChooseVersions(const Attr& record,
                                          std::span<const PreparedGraph> graphs);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_VERSIONS_H_
