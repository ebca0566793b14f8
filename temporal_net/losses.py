"""The paper's loss, KL minus CC, and the targets that it compares with. All in float32."""

import torch
from torch import Tensor


def gaze_targets(points: Tensor, members: Tensor, sigma: Tensor, grid: tuple[int, int]) -> Tensor:
    """Blur fixations on their own device, as `slices.gaze_densities` does, without scaling.

    `points` is (batch, 2, fixations) and `sigma` (batch, 2), y before x, in fractions of the
    image. `members` (batch, maps, fixations) says which fixations count in each map.
    """
    profiles = []
    for axis, cells in enumerate(grid):
        centres = (torch.arange(cells, device=points.device) + 0.5) / cells
        distance = (centres - points[:, axis, :, None]) / sigma[:, axis, None, None]
        # The clamp keeps products out of the denormal range, where a CPU crawls.
        profiles.append(torch.exp(-0.5 * distance.square().clamp(max=70)))
    down, across = profiles
    return (members[..., None] * down[:, None]).mT @ across[:, None]


def kl_minus_cc(log_maps: Tensor, targets: Tensor) -> Tensor:
    """Return the loss of each map, (batch, maps); 0 where the target is empty."""
    log_predicted, observed = log_maps.flatten(2), targets.flatten(2)
    mass = observed.sum(dim=2, keepdim=True)
    observed = observed / mass.clamp(min=1e-30)
    kl = (torch.xlogy(observed, observed) - observed * log_predicted).sum(dim=2)
    cells = observed.shape[2]  # a density's mean is 1 / cells
    cc = torch.cosine_similarity(log_predicted.exp() * cells - 1, observed * cells - 1, dim=2)
    return (kl - cc) * (mass[..., 0] > 0)


def image_losses(log_maps: Tensor, targets: Tensor, mix: bool) -> Tensor:
    """Return each image's loss: the mixed map's, or the image map's plus its slices' mean."""
    if mix:
        return kl_minus_cc(log_maps[:, -1:], targets[:, :1])[:, 0]
    losses = kl_minus_cc(log_maps, targets)
    filled_slices = (targets[:, 1:].sum(dim=(2, 3)) > 0).sum(dim=1)
    return losses[:, 0] + losses[:, 1:].sum(dim=1) / filled_slices.clamp(min=1)
