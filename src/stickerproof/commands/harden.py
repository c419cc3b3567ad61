"""`harden`."""

from stickerproof.commands.inputs import open_data
from stickerproof.data.datasets import Dataset
from stickerproof.defenses.restorer import Restorer
from stickerproof.evaluation.sanity import check_accuracy
from stickerproof.files import PathLike
from stickerproof.outputs import checkpoints_beside, output_file
from stickerproof.settings.harden import HardenSettings
from stickerproof.settings.keywords import keywords_of
from stickerproof.store.formats import holds, save
from stickerproof.store.models import ModelLike, load
from stickerproof.training.hardening import Hardening
from stickerproof.training.loop import Budget


@keywords_of(HardenSettings)
def harden(model: ModelLike, data: PathLike | Dataset, output: PathLike | None, settings: HardenSettings) -> Restorer:
    """Learn a restorer for an unchanged model from the training photos. Use it with `defend`."""
    model = load(model)
    file = output_file(output, ".safetensors", lambda path: holds(path, "restorer"), [model.file]) if output else None
    dataset = open_data(data, model, settings.known_only, settings.margin)
    check_accuracy(model, dataset.train)
    with checkpoints_beside(file) as folder:
        restorer = Hardening(dataset, settings, Budget(settings.effort, settings.minutes, folder)).restorer(model)
        if file:
            save(restorer, file)
    return restorer
