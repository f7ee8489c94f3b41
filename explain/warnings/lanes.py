"""A warning of leaving the lane as a claim: one member goes on reading a lane that the car would leave."""

import numpy as np

from ...controllers.lane import readings
from ...controllers.preprocessing import FRAME
from ...monitor.replay.hindsight import Hindsight
from ..decisions import within_band
from ..driving.inputs import Inputs
from ..networks.network import Doubles, Network
from ..problem import Problem
from .bands import widest_band
from .claims import Claim, Margin, NoClaim


def lane_claim(hindsight: Hindsight, signal: str, margin: Margin, patch: int) -> Claim:
    """Of the member by whose reading the chance is highest."""
    members = hindsight.model.members
    preprocessing = hindsight.model.card.preprocessing
    inputs = Inputs()
    point = inputs.point(preprocessing.frame(hindsight.view))

    def margin_of(outputs: Doubles) -> float:
        lanes = readings(np.tile(outputs.astype(np.float32), len(members)))
        return margin(getattr(hindsight.given_lanes(lanes), signal))

    networks = [Network.taking(1, *FRAME).then((*member.trunk, *member.lane)) for member in members]
    outputs = [network.logits(point) for network in networks]
    member = int(np.argmax(list(map(margin_of, outputs))))
    if margin_of(outputs[member]) <= 0:
        raise NoClaim("no one member's reading of this frame keeps it up")
    network = within_band(networks[member], widest_band(outputs[member], margin_of))
    groups = inputs.groups(patch)
    whole = Problem.box(network, point, *inputs.ends, groups, decision=0)
    text = f"member {member} of {len(members)} goes on reading a lane by which the warning stays up,"
    patches = np.arange(len(groups))
    return Claim(lambda levels: whole.within(levels * inputs.level), patches, patch, preprocessing.top, 0, text, member)
