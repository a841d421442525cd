#include "runner/cli/flag_set.h"

#include <CLI/CLI.hpp>

namespace assay {
namespace {

CLI::Option* Add(CLI::App& app, const char* name, FlagSet::Target target, const char* help) {
  return std::visit([&](auto* value) { return app.add_option(name, *value, help); }, target);
}

}  // namespace

void FlagSet::Group(const char* title) const { app_->option_defaults()->group(title); }

void FlagSet::Option(const char* name, Target value, const char* type, const char* help,
                     bool required) const {
  Add(*app_, name, value, help)->type_name(type)->allow_extra_args(false)->required(required);
}

void FlagSet::Switch(const char* name, bool& value, const char* help) const {
  app_->add_flag(name, value, help);
}

void FlagSet::Positional(const char* name, Target value, const char* help, bool required) const {
  Add(*app_, name, value, help)->type_name("")->required(required);
}

FlagSet FlagSet::Subcommand(const char* name, const char* help,
                            std::function<void()> chosen) const {
  return FlagSet(*app_->add_subcommand(name, help)->callback(std::move(chosen)));
}

void FlagSet::Footer(const char* text) const { app_->footer(text); }

}  // namespace assay
