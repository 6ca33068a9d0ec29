"""What people build today: the same network in eager float32, pytorch-grad-cam and plain Gradio.

`python -m benchmarks.peer` serves its page, and `python -m benchmarks.peer FILE` reads one film.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from covid_models import load


def read(path: Path) -> np.ndarray:
    if path.suffix == ".dcm":
        import pydicom

        dataset = pydicom.dcmread(path)
        values = pydicom.pixels.apply_voi_lut(dataset.pixel_array, dataset)
    else:
        values = np.asarray(Image.open(path))
    return values.astype(np.float32) / values.max()


class Peer:
    def __init__(self, name: str) -> None:
        model = load(name)
        self.size = model.config.preparation.size
        self.network = model.network.requires_grad_()
        for parameter in self.network.parameters():
            parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)

    def tensor(self, film: np.ndarray) -> torch.Tensor:
        small = cv2.resize(film, (self.size, self.size), interpolation=cv2.INTER_AREA)
        return torch.from_numpy((small - small.mean()) / small.std())[None, None]

    def explain(self, film: np.ndarray) -> tuple[list[float], np.ndarray]:
        from pytorch_grad_cam import GradCAM

        with GradCAM(self.network, [self.network.trunk]) as cam:
            heat = cam(self.tensor(film))[0]
            return cam.outputs[0].softmax(0).tolist(), cv2.resize(heat, film.shape[::-1])


def serve() -> None:
    import gradio as gr
    from pytorch_grad_cam.utils.image import show_cam_on_image

    peer = Peer("dam-net")

    def reading(picture: np.ndarray) -> tuple[dict[str, float], np.ndarray]:
        colour = picture.astype(np.float32) / 255
        shares, heat = peer.explain(colour[..., 0])
        return dict(zip("abc", shares, strict=True)), show_cam_on_image(colour, heat, use_rgb=True)

    with gr.Blocks(analytics_enabled=False) as page:
        film = gr.Image()
        film.upload(reading, film, [gr.Label(), gr.Image(elem_id="overlay", interactive=False)])
    page.launch(server_name="127.0.0.1", share=False)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        chosen = Peer("dam-net")
        with torch.no_grad():
            print(chosen.network(chosen.tensor(read(Path(sys.argv[1])))).softmax(1))
    else:
        serve()
