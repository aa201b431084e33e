"""The work behind each rule, in a file of the rule's name."""
