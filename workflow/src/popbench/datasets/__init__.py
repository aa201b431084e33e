"""From a config to a population and its workloads."""
