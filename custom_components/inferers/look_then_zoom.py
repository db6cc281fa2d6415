"""Finds the disc in the whole photograph, then segments it in close-ups, with one network."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from monai.inferers import Inferer

from custom_components.errors import UserError
from custom_components.networks.runtime import run_network
from custom_components.transforms.base import pixels_of
from custom_components.transforms.disc_view import DiscView
from custom_components.transforms.views import ZOOM_DIAMETERS, Box, field_box, standardise, view

MIRRORS: tuple[tuple[int, ...], ...] = ((), (1,), (0,), (0, 1))
MOST_ZOOMS = 3
RIVAL_SHARE = 0.25  # a second candidate is checked if it scores this share of the first


@dataclass
class Request:
    box: Box
    size: int
    mirror: tuple[int, ...] = ()


Search = Generator[list[Request], list[DiscView], DiscView]


class LookThenZoom(Inferer):
    """Segments photographs of any sizes. The views of all of them go through the network together.

    Args:
        look_size: The side of the whole-field view, in pixels.
        zoom_size: The side of a close-up. With 0 the whole-field view is the answer, as in the paper.
        views: How many mirrored close-ups are averaged, 2 to 4. How far they differ is the uncertainty.
    """

    takes_any_sizes = True

    def __init__(self, *, look_size: int = 160, zoom_size: int = 128, views: int = 2) -> None:
        if views not in (2, 3, 4):
            raise UserError(f"views is {views!r}; give 2, 3 or 4.")
        self.look_size, self.zoom_size, self.views = look_size, zoom_size, views

    def __call__(self, inputs: Sequence[torch.Tensor], network: Any, *args: Any, **kwargs: Any) -> list[DiscView]:  # type: ignore[override]
        """One DiscView for each (3, rows, columns) picture."""
        pictures = [pixels_of(picture.cpu()) for picture in inputs]
        searches = [self._search(picture) for picture in pictures]
        waiting = {index: next(search) for index, search in enumerate(searches)}
        found = {}
        while waiting:
            asked = [(pictures[index], request) for index, requests in waiting.items() for request in requests]
            answers = iter(self._answer(asked, network))
            for index, requests in list(waiting.items()):
                try:
                    waiting[index] = searches[index].send([next(answers) for _ in requests])
                except StopIteration as finished:
                    found[index] = finished.value
                    del waiting[index]
        return [found[index] for index in range(len(pictures))]

    def _search(self, picture: np.ndarray) -> Search:
        """One picture's steps. Each `yield` asks for views and receives what the network saw in them."""
        (look,) = yield [Request(field_box(picture), self.look_size)]
        if not self.zoom_size:
            return look
        candidates = _candidates(look)
        zooms = yield [Request(box, self.zoom_size) for _, box in candidates]
        scores = [np.sqrt(peak) * zoom.confidence**2 for (peak, _), zoom in zip(candidates, zooms, strict=True)]
        best = int(np.argmax(scores))
        zoom = zooms[best]
        for _ in range(MOST_ZOOMS - 1):
            if zoom.disc_box is None or zoom.is_framed:
                break
            (zoom,) = yield [Request(zoom.next_box, self.zoom_size)]
        if zoom.disc_box is None:
            return zoom
        others = yield [Request(zoom.next_box, self.zoom_size, mirror) for mirror in MIRRORS[1 : self.views]]
        rivals = [score for score, other in zip(scores, zooms, strict=True) if other.is_elsewhere(zooms[best])]
        rivalry = max(rivals, default=0.0) / max(scores[best], 1e-6)
        return DiscView.mean([*others, zoom], look_peak=candidates[best][0], rivalry=rivalry)

    def _answer(self, asked: list[tuple[np.ndarray, Request]], network: Any) -> list[DiscView]:
        views = [standardise(np.flip(view(picture, r.box, r.size), r.mirror).copy()) for picture, r in asked]
        with torch.no_grad():
            maps = run_network(torch.from_numpy(np.stack(views)), network).softmax(1).permute(0, 2, 3, 1).cpu().numpy()
        return [
            DiscView(np.ascontiguousarray(np.flip(probabilities, request.mirror)), request.box)
            for probabilities, (_, request) in zip(maps, asked, strict=True)
        ]


def _candidates(look: DiscView) -> list[tuple[float, Box]]:
    """The one or two likeliest places of the disc: each one's peak probability, and the box to zoom on."""
    disc = cv2.GaussianBlur(look.disc, (0, 0), 1)
    size = len(disc)
    found: list[tuple[float, Box]] = []
    for _ in range(2):
        _, peak, _, (x, y) = cv2.minMaxLoc(disc)
        if found and peak <= RIVAL_SHARE * found[0][0]:
            break
        _, regions, boxes, _ = cv2.connectedComponentsWithStats((disc >= peak / 2).view(np.uint8))
        blob = Box.around(*boxes[regions[y, x], :4])
        diameter = blob.side if peak > 0.5 else np.clip(blob.side, size / 9, size / 4)
        found.append((peak, look.box.placed(Box(blob.x, blob.y, max(diameter, size / 24) * ZOOM_DIAMETERS), size)))
        cv2.circle(disc, (round(blob.x), round(blob.y)), round(diameter), (0,), -1)
    return found
