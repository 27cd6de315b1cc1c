// Each command is one file or folder here, with its flags.
#pragma once

#include "apps/cli/common/command.hpp"

namespace coexec::cli {

std::shared_ptr<JobCommand> kmeans_command();
std::shared_ptr<JobCommand> predict_command();
std::shared_ptr<JobCommand> knn_command();
std::shared_ptr<JobCommand> outliers_command();
std::shared_ptr<JobCommand> sort_command();
std::shared_ptr<Command> sweep_command();
std::shared_ptr<Command> generate_command();
std::shared_ptr<Command> devices_command();

}  // namespace coexec::cli
