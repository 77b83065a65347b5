"""Files of boxes from detectors and labelling tools, and the crops that they describe."""

KNOWN = (
    "MegaDetector, SpeciesNet, COCO, COCO Camera Traps, YOLO, Pascal VOC, KITTI, Camtrap DP, Label Studio, CVAT, "
    "labelme, FiftyOne or Datumaro"
)
