#pragma once

#include <string>
#include <vector>

#include "profile/profile.h"

namespace tracer {

std::string NoteOnArmingGaps(const ArmingGaps& gaps);

// All that was not measured in full, a sentence or two for each kind, with what to do about it.
std::vector<std::string> NotesOnGaps(const Profile& profile);

}  // namespace tracer
