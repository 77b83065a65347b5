"""Files of boxes from detectors and labelling tools, and the crops that they describe."""
