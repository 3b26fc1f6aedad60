#pragma once

#include <string>

#include "driver/cpu/module.hpp"

namespace reprise::stand_in {

/// `image` with one more section: the note in which an AMD code object describes its kernels.
std::string with_metadata_note(std::string image, const driver::cpu::Module& module);

}  // namespace reprise::stand_in
