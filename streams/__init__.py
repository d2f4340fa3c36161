"""Sources, the Faust agents, the stressor catalogue, emergence and alerts."""
