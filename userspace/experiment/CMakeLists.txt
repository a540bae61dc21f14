tracer_library(experiment
  SOURCES alternation.cc last_words.cc recorder.cc run_result.cc sizes.cc supervisor.cc
          trend_runs.cc value_lists.cc variables.cc
  DEPENDS tracer_analysis tracer_target)
