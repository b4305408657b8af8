"""Query by committee: the sentences that are most worth labelling."""
