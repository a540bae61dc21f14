#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/figures.h"
#include "profile/profile.h"

namespace tracer {

std::vector<std::string> NotesOnLosses(const Losses& losses);
std::vector<std::string> NotesOnSkipped(const Profile& profile);
std::string NoteOnArmingGaps(const ArmingGaps& gaps);
std::optional<std::string> NoteOnExceededBudget(const Profile& profile);

// For what is made from single calls. Nothing if all that were timed are stored.
std::optional<std::string> NoteOnUnstoredCalls(const RunInfo& run);

// What went wrong in the recording, so that any figure may be too low.
std::vector<std::string> NotesOnLostCalls(const Profile& profile);

// Those, and the other reasons why counts may be too low, or missing.
std::vector<std::string> NotesOnMissedCalls(const Profile& profile);

// All that was not measured in full, a sentence or two for each kind, with what to do about it.
std::vector<std::string> NotesOnOmissions(const Profile& profile);

// Those, and what the figures show to be missing.
std::vector<std::string> NotesOnReport(const Profile& profile, const ProfileFigures& figures);

}  // namespace tracer
