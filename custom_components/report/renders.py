"""Still pictures of the 3D model: four styles from an oblique view, and the view from above."""

from dataclasses import dataclass

import cv2
import numpy as np

from custom_components.report.meshes import Mesh
from custom_components.report.raster import Fragments, rasterise
from custom_components.report.scan_pictures import COLOURS, depth_stretch

BACKDROP = (14, 20, 28)
TURN_DEG, TILT_DEG = -24.0, 56.0
_SIZE = (600, 900)
_LIGHT = np.array([-0.35, 0.5, 0.79], np.float32)
_TRANSLUCENT = 0.45


@dataclass(frozen=True)
class Model:
    """What the renders, the viewer and the GLB file show.

    Attributes:
        texture: The en-face picture, which spans `field_mm` (width, height) around the origin.
    """

    meshes: dict[str, Mesh]
    texture: np.ndarray
    field_mm: tuple[float, float]

    @property
    def stretch(self) -> int:
        return depth_stretch(self.field_mm[0])

    def texture_coordinates(self, vertices: np.ndarray) -> np.ndarray:
        """From 0 to 1, rightwards and upwards."""
        return vertices[:, :2] / self.field_mm + 0.5


@dataclass(frozen=True)
class _Layer:
    fragments: Fragments
    colours: np.ndarray


def render_views(model: Model, section: np.ndarray, section_corners_mm: np.ndarray) -> dict[str, np.ndarray]:
    """Pictures by style.

    Args:
        section: The B-scan, in RGBA, at which the cutaway opens the model.
        section_corners_mm: Its top left, top right, bottom left and bottom right corners.
    """
    lesions = {name: mesh for name, mesh in model.meshes.items() if name != "retina"}
    layers = _Camera(model, model.meshes).draw_all()
    pictures = {"solid": _compose(layers, 1.0), "translucent": _compose(layers, _TRANSLUCENT)}
    if lesions:
        pictures["lesions"] = _compose(_Camera(model, lesions).draw_all(), 1.0)
    halved = _Camera(model, model.meshes, behind=section_corners_mm[0, 1], turn_deg=-12, tilt_deg=66)
    pictures["cutaway"] = _compose(
        {**halved.draw_all(), "section": halved.draw_section(section, section_corners_mm)}, 1.0
    )
    pictures["top"] = _compose(_Camera(model, model.meshes, turn_deg=0, tilt_deg=0).draw_all(), _TRANSLUCENT)
    return pictures


class _Camera:
    """A parallel projection that fits meshes into the picture, leaving out what lies before y = `behind`."""

    def __init__(
        self,
        model: Model,
        meshes: dict[str, Mesh],
        *,
        behind: float = -np.inf,
        turn_deg: float = TURN_DEG,
        tilt_deg: float = TILT_DEG,
    ) -> None:
        turn, tilt = (cv2.Rodrigues(np.radians(axis))[0] for axis in ([0.0, 0.0, turn_deg], [-tilt_deg, 0.0, 0.0]))
        self.model, self.meshes, self.behind = model, meshes, behind
        self.view = tilt @ turn @ np.diag([1, 1, model.stretch])
        vertices = np.vstack([mesh.vertices for mesh in meshes.values()])
        seen = vertices[vertices[:, 1] >= min(behind, np.percentile(vertices[:, 1], 90))] @ self.view.T
        self.middle = (seen.min(axis=0) + seen.max(axis=0)) / 2
        self.zoom = 0.92 * np.min(_SIZE[::-1] / np.ptp(seen[:, :2], axis=0))

    def draw_all(self) -> dict[str, _Layer]:
        return {name: self._draw(name, mesh) for name, mesh in self.meshes.items()}

    def _draw(self, name: str, mesh: Mesh) -> _Layer:
        normals = mesh.normals @ np.linalg.inv(self.view)
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
        light = 0.36 + 0.72 * np.maximum(normals @ _LIGHT, 0)
        attributes = np.column_stack([light, self.model.texture_coordinates(mesh.vertices), mesh.vertices[:, 1]])
        faces = mesh.faces[(mesh.vertices[:, 1] >= self.behind)[mesh.faces].any(axis=1)]
        drawn = rasterise(self._project(mesh.vertices), faces, attributes, _SIZE)
        kept = drawn.values[:, 3] >= self.behind
        drawn = Fragments(drawn.pixels[kept], drawn.nearness[kept], drawn.values[kept])
        colours = _sample(self.model.texture, drawn) if name == "retina" else np.array(COLOURS[name], np.float32)
        return _Layer(drawn, colours * drawn.values[:, :1])

    def draw_section(self, section: np.ndarray, corners_mm: np.ndarray) -> _Layer:
        attributes = np.array([[1, 0, 1], [1, 1, 1], [1, 0, 0], [1, 1, 0]])
        drawn = rasterise(self._project(corners_mm), np.array([[0, 2, 1], [1, 2, 3]]), attributes, _SIZE)
        colours = _sample(section, drawn)
        kept = colours[:, 3] > 127
        return _Layer(Fragments(drawn.pixels[kept], drawn.nearness[kept], drawn.values[kept]), colours[kept, :3])

    def _project(self, points: np.ndarray) -> np.ndarray:
        return (points @ self.view.T - self.middle) * self.zoom * (1, -1, 1) + (_SIZE[1] / 2, _SIZE[0] / 2, 0)


def _sample(texture: np.ndarray, drawn: Fragments) -> np.ndarray:
    places = np.zeros((_SIZE[0] * _SIZE[1], 2), np.float32)
    places[drawn.pixels] = (drawn.values[:, 1:3] * (1, -1) + (0, 1)) * texture.shape[1::-1] - 0.5
    columns, rows = places.T.reshape(2, *_SIZE)
    picture = cv2.remap(texture, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return picture.reshape(-1, texture.shape[2])[drawn.pixels]


def _compose(layers: dict[str, _Layer], retina_opacity: float) -> np.ndarray:
    picture = np.full((_SIZE[0] * _SIZE[1], 3), BACKDROP, np.float32)
    nearest = np.full(len(picture), -np.inf, np.float32)
    if retina_opacity < 1:  # its far side, which keeps it brighter than the backdrop
        picture[layers["retina"].fragments.pixels] = 0.75 * layers["retina"].colours
    for name in sorted(layers, key=lambda name: name == "retina"):  # what can be seen through goes last
        drawn, opacity = layers[name].fragments, retina_opacity if name == "retina" else 1.0
        front = drawn.nearness > nearest[drawn.pixels]
        pixels = drawn.pixels[front]
        picture[pixels] += opacity * (layers[name].colours[front] - picture[pixels])
        nearest[pixels] = drawn.nearness[front]
    return cv2.GaussianBlur(np.clip(picture, 0, 255).astype(np.uint8).reshape(*_SIZE, 3), (3, 3), 0.55)
