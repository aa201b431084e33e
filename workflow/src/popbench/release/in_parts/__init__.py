"""A census's release, made part by part in a folder that outlives any one process.

work     what the jobs share, prepared before the budget is charged
piece    one part's job: draw its noise once, then estimate, round and write
joining  the last job, which makes the pieces one release
"""
