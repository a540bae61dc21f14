tracer_library(experiment
  SOURCES alternation.cc child_recorder.cc last_words.cc run_result.cc sizes.cc supervisor.cc
          trend_runs.cc value_lists.cc variables.cc
  DEPENDS tracer_analysis tracer_target)
