// Model files, through the command's own code.
#pragma once

#include <nanobind/nanobind.h>

namespace coexec {

void bind_models(nanobind::module_& module);

}  // namespace coexec
