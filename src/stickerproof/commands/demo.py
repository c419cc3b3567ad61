"""`demo`: an audit that needs no download."""

from stickerproof.commands.audit import PAPER_DEFENSES, audit
from stickerproof.compute import Dice
from stickerproof.data.datasets import Dataset
from stickerproof.data.tensors import to_png
from stickerproof.evaluation.results import Audit
from stickerproof.files import PathLike, output_folder, write
from stickerproof.scene.artwork import us_signs
from stickerproof.scene.camera import Camera, render
from stickerproof.store.models import BUNDLED, load

PHOTOS_PER_SIGN = 20


def demo(output: PathLike = "stickerproof-demo", *, seed: int = 0, device: str = "cpu") -> Audit:
    """Audit the bundled classifier, with its bundled restorer, on renders of the built-in signs.

    The folder also gets those renders as `photos/`, and the restorer, to try the other commands on.
    """
    folder, model = output_folder(output), load("bundled", device=device)
    dice = Dice(seed, model.device).fork("demo")
    signs, camera = us_signs(64).to(dice.device), Camera(yaw=(-35, 35), pixels=(24, 90))
    train, test = (
        render(signs, model.classes, count * len(signs.names), 32, camera, dice)
        for count in (3 * PHOTOS_PER_SIGN, PHOTOS_PER_SIGN)
    )
    for number, (image, label) in enumerate(zip(test.images, test.labels, strict=True)):
        write(folder / "photos" / model.classes[label] / f"{number}.png", to_png(image))
    restorer = folder / "restorer.safetensors"
    write(restorer, (BUNDLED / restorer.name).read_bytes())
    data = Dataset(train, test, "renders of the 16 built-in signs", "All photos were rendered by the simulated camera.")
    return audit(
        model,
        data,
        folder,
        defenses=[*PAPER_DEFENSES, restorer],
        seed=seed,
        pairs=90,
        photos_per_pair=3,
        adaptive=1,
        adaptive_photos=100,
        effort=0.25,
    )
