// The stock program.

#ifndef GRAFT_LIB_TOOL_MAIN_H_
#define GRAFT_LIB_TOOL_MAIN_H_

#pragma GCC visibility push(default)
namespace graft::internal {

// `tool::Main` for a process that ends with it, and so need not take its model apart.
int RunToolAndExit(int argc, const char* const* argv);

}  // namespace graft::internal
#pragma GCC visibility pop

#endif  // GRAFT_LIB_TOOL_MAIN_H_
