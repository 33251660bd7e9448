"""`opconform bench`: what is timed, how, and whether it has become slower."""
