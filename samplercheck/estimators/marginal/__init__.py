"""The marginal distances: the largest and the mean total variation distance over pairs of columns.

For columns i and j, let a, b and c be the differences between P and Q in the probabilities of x_i, of x_j and of
x_i xor x_j. The distance between the two joint distributions is max(|a|, |b|, |c|, (|a| + |b| + |c|) / 2). Every
statistic here is therefore a count of the rows in which two bit planes differ.
"""
