"""Networks: tensors in, logits out."""

from custom_components.networks.defn import DEFN
from custom_components.networks.fugh import FuGH
from custom_components.networks.fundus_net import FundusNet
from custom_components.networks.hse import S3DSA, HSEStage
from custom_components.networks.layers import PerBScan

__all__ = ["DEFN", "S3DSA", "FuGH", "FundusNet", "HSEStage", "PerBScan"]
