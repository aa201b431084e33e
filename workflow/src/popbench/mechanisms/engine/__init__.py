"""One engine for an office's release, of which `topdown_tables` and `fusion` are presets.

    plan       public facts → what to measure, where and how precisely    design, planning
    measure    people + plan → Measurements                               measurements
    estimate   Measurements (+ a prior) → means and variances             least_squares, top_down
    round      means → whole tables, or records                           whole_tables, records/

`stages` runs them in turn. Fusion's prior may rest on a model, which takes further rounds of
measurements (model/). `areas` brings in declared geographies, `parts` splits a nation into jobs,
and households/ runs the stages on households and on people.

Arrays of counts are (slots or queries, regions) throughout.
"""
