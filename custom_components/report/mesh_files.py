"""The 3D model as GLB and STL files, and packed for the report's viewer."""

import base64
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from custom_components.report.renders import Model
from custom_components.report.scan_pictures import COLOURS, write_bytes

_GLB_RETINA_OPACITY = 0.6


def write_mesh_files(model: Model, folder: Path) -> dict[str, Path]:
    """One GLB that holds every class, in colour, and an STL for each."""
    import trimesh
    from trimesh.visual import TextureVisuals
    from trimesh.visual.material import PBRMaterial

    paths, scene = {}, trimesh.Scene()
    for name, mesh in model.meshes.items():
        matte = {"name": name, "metallicFactor": 0.0, "roughnessFactor": 0.7}
        if name == "retina":
            look = {"baseColorTexture": Image.fromarray(model.texture), "alphaMode": "BLEND"}
            material = PBRMaterial(baseColorFactor=[1.0, 1.0, 1.0, _GLB_RETINA_OPACITY], **look, **matte)
            visual = TextureVisuals(uv=model.texture_coordinates(mesh.vertices), material=material)
        else:
            linear = (np.array([*COLOURS[name], 255]) / 255) ** 2.2  # glTF's colours are not sRGB
            visual = TextureVisuals(material=PBRMaterial(baseColorFactor=linear, **matte))
        surface = trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_normals=mesh.normals, visual=visual, process=False)
        scene.add_geometry(surface, geom_name=name, node_name=name)
        paths[f"{name}_stl"] = write_bytes(trimesh.exchange.stl.export_stl(surface), folder / f"{name}.stl")
    glb = trimesh.exchange.gltf.export_glb(scene, include_normals=True)
    return {"glb": write_bytes(glb, folder / "model.glb"), **paths}


def pack_meshes(model: Model) -> dict[str, dict[str, Any]]:
    """Vertices in whole half-µm and faces, for `unpack` in the viewer's script."""
    return {
        name: {"vertices": _pack(np.rint(mesh.vertices * 2000)), "faces": _pack(mesh.faces)}
        for name, mesh in model.meshes.items()
    }


def _pack(triples: np.ndarray) -> str:
    """Neighbouring rows are alike, so their differences, sorted by byte, deflate to a fraction."""
    steps = np.diff(triples, axis=0, prepend=0).astype("<i4", order="C")
    return base64.b64encode(zlib.compress(steps.view(np.uint8).reshape(-1, 4).T.tobytes(), 3)).decode()
