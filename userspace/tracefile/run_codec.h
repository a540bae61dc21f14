// Between the description of a run, with its processes, and its part of an update.
#pragma once

#include "profile/profile.h"
#include "trace.pb.h"

namespace tracer {

// With the losses and the gaps.
void EncodeRun(const Profile& profile, wire::ProfileUpdate& update);
void DecodeRun(const wire::ProfileUpdate& update, Profile& profile);

void EncodeProcess(const ProcessRun& process, wire::Process& out);
ProcessRun DecodeProcess(const wire::Process& in);

}  // namespace tracer
