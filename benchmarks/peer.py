"""What people build today: the same network in eager float32, pytorch-grad-cam and plain Gradio.

`python -m benchmarks.peer serve` runs its page, `film FILE` is a minimal torch script,
`folder DIR OUT` writes overlays in batches, and `four FILE` reads with every model.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from covid_models import MODELS
from covid_models.runtime.inference import stored_network
from covid_models.storage import store

BATCH = 8


def read(path: Path) -> np.ndarray:
    if path.suffix == ".dcm":
        import pydicom

        dataset = pydicom.dcmread(path)
        values = pydicom.pixels.apply_voi_lut(dataset.pixel_array, dataset)
    else:
        values = np.asarray(Image.open(path))
    return values.astype(np.float32) / values.max()


def overlay(film: np.ndarray, heat: np.ndarray) -> np.ndarray:
    from pytorch_grad_cam.utils.image import show_cam_on_image

    return np.asarray(show_cam_on_image(film[..., None], heat, use_rgb=True))


class Peer:
    def __init__(self, name: str = MODELS[0]) -> None:
        self.size = store.read_config(store.SHIPPED / name)["preparation"]["size"]
        self.network = stored_network(store.SHIPPED / name).requires_grad_()

    def tensor(self, film: np.ndarray) -> torch.Tensor:
        small = cv2.resize(film, (self.size, self.size), interpolation=cv2.INTER_AREA)
        return torch.from_numpy((small - small.mean()) / small.std())[None, None]

    def explain(self, films: Sequence[np.ndarray]) -> tuple[torch.Tensor, list[np.ndarray]]:
        from pytorch_grad_cam import GradCAM

        with GradCAM(self.network, [self.network.trunk]) as cam:
            batch = torch.cat([self.tensor(film) for film in films])
            maps = zip(films, cam(batch, targets=None), strict=True)
            return cam.outputs.softmax(1), [cv2.resize(m, film.shape[::-1]) for film, m in maps]


def serve() -> None:
    import gradio as gr
    import pytorch_grad_cam  # noqa: F401 - an app imports it at its top

    peer = Peer()

    def reading(picture: np.ndarray) -> tuple[dict[str, float], np.ndarray]:
        film = picture[..., 0].astype(np.float32) / 255
        shares, (heat,) = peer.explain([film])
        return dict(zip("abc", shares[0].tolist(), strict=True)), overlay(film, heat)

    with gr.Blocks(analytics_enabled=False) as page:
        film = gr.Image()
        film.upload(reading, film, [gr.Label(), gr.Image(elem_id="overlay", interactive=False)])
    page.launch(server_name="127.0.0.1", share=False)


def film(path: Path) -> None:
    peer = Peer()
    with torch.no_grad():
        print(peer.network(peer.tensor(read(path))).softmax(1))


def folder(source: Path, out: Path) -> None:
    peer, paths = Peer(), sorted(source.iterdir())
    out.mkdir()
    for start in range(0, len(paths), BATCH):
        films = [read(path) for path in paths[start : start + BATCH]]
        for path, pixels, heat in zip(paths[start:], films, peer.explain(films)[1], strict=False):
            Image.fromarray(overlay(pixels, heat)).save(out / path.name, quality=95)


def four(path: Path) -> None:
    pixels = read(path)
    for peer in [Peer(name) for name in MODELS]:
        overlay(pixels, peer.explain([pixels])[1][0])


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(Path, sys.argv[2:]))
