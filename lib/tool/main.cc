#include "lib/tool/main.h"

int main(int argc, char** argv) { return graft::internal::RunToolAndExit(argc, argv); }
