#include "graft/tool/tool.h"

int main(int argc, char** argv) { return graft::tool::Main(argc, argv); }
