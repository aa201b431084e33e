"""The engine for people who live in households.

It runs the same stages twice, since one household is one row in a table of households and many in
a table of people. Fusion then makes one population that is near both estimates.

    rows         one row for each household, and tables of households as tables of those rows
    sensitivity  how far one person or household can move a table, and clipping to move it less
    members      whole households, drawn from the model and from how members resemble their head
    placing      the households of each region, chosen by annealing
    outputs      answers, intervals and measurements of the two runs, as those of one
    stages       all of these in turn
"""
