#pragma once

#include <CL/cl.h>
#include <dlfcn.h>

/// The loader's own function, for which the test program has one of the same name.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define REAL(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))
