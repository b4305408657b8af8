"""The vote table, the vote rules and what is fitted on them."""
